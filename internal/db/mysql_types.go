package db

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

// mysqlClass groups the types that the server compares and stores alike.
type mysqlClass uint8

const (
	mysqlOther mysqlClass = iota // UUID, INET6, geometry, and expressions: values are bound as they are
	mysqlText
	mysqlExact // integers, decimals, YEAR and short BITs
	mysqlFloat
	mysqlCalendar
	mysqlClock
	mysqlBinary
)

// mysqlType is a column's real type, whatever the manifest calls it.
type mysqlType struct {
	class mysqlClass
	name  string // without arguments
	// scale is the digits that it keeps after the point, of a number or of seconds; -1 if that is not fixed.
	scale        int
	chars, bytes int // the most that it holds, or 0
	charset      string
	members      []string // of an ENUM or a SET
}

// maxIntegerBits is the widest BIT that is a number. A wider one may pass 2^63, and is 8 bytes.
const maxIntegerBits = 56

var (
	mysqlDisplayWidth = lazy.Regexp(`\(\d+\)| zerofill`)
	mysqlMember       = lazy.Regexp(`(?s)'((?:[^']|'')*)'`)
	mysqlUnescape     = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// declare completes the type from its full spelling, and returns how a manifest spells it.
func (t *mysqlType) declare(full string, precision int) string {
	full, _, _ = strings.Cut(full, " /*") // MariaDB notes a column's storage in a comment
	switch t.name {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		t.class, t.scale = mysqlExact, 0
		if strings.HasPrefix(full, "tinyint(1)") {
			return "boolean"
		}
		return mysqlDisplayWidth().ReplaceAllString(full, "")
	case "bit":
		if precision > maxIntegerBits {
			t.class, t.bytes = mysqlBinary, 8
			return "binary(8)"
		}
		if t.class, t.scale = mysqlExact, 0; precision == 1 {
			return "boolean"
		}
		return "bigint unsigned"
	case "decimal":
		t.class = mysqlExact
	case "float", "double":
		t.class = mysqlFloat
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "json":
		t.class = mysqlText
	case "enum", "set":
		t.class = mysqlText
		for _, match := range mysqlMember().FindAllStringSubmatch(full, -1) {
			t.members = append(t.members, mysqlUnescape.Replace(match[1]))
		}
		return t.name
	case "date", "datetime":
		t.class = mysqlCalendar
	case "timestamp":
		t.class = mysqlCalendar
		if t.scale > 0 {
			return fmt.Sprintf("timestamptz(%d)", t.scale)
		}
		return "timestamptz"
	case "time":
		t.class = mysqlClock
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		t.class = mysqlBinary
	}
	return strings.TrimSuffix(full, " zerofill")
}

// canSpell reports whether the column's character set has every character of text. Of the rarer sets
// it says yes, and the server refuses the statement.
func (t *mysqlType) canSpell(text string) bool {
	switch t.charset {
	case "ascii":
		return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
	case "utf8", "utf8mb3", "ucs2":
		return !strings.ContainsFunc(text, func(r rune) bool { return r > 0xffff })
	case "latin1": // Windows-1252, with its five gaps filled by the control characters of the same number
		return !strings.ContainsFunc(text, func(r rune) bool {
			_, ok := charmap.Windows1252.EncodeRune(r)
			return !ok && !strings.ContainsRune("\u0081\u008d\u008f\u0090\u009d", r)
		})
	}
	return true
}

// mysqlTypeOf returns a column's real type, or the usual one of its kind if the server has not described it.
func mysqlTypeOf(c *catalog.Column) *mysqlType {
	if t, ok := c.Native.(*mysqlType); ok {
		return t
	}
	t := &mysqlType{}
	if c.Name == "" { // an expression
		return t
	}
	switch c.Type.Kind {
	case value.Integer, value.Boolean:
		t.name = "bigint"
	case value.Decimal:
		t.name, t.scale = "decimal", c.Type.Scale
	case value.Float:
		t.name, t.scale = "double", -1
	case value.Date:
		t.name = "date"
	case value.Time:
		t.name, t.scale = "time", 6
	case value.DateTime:
		t.name, t.scale = "datetime", 6
	case value.Instant:
		t.name, t.scale = "timestamp", 6
	case value.Blob:
		t.name = "longblob"
	default:
		t.name, t.charset = "longtext", "utf8mb4"
	}
	t.declare(t.name, 0)
	return t
}
