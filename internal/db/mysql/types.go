package mysql

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

// typeClass groups the types that the server compares and stores alike.
type typeClass uint8

const (
	classOther typeClass = iota // UUID, INET6, geometry, and expressions: values are bound as they are
	classText
	classExact // integers, decimals, YEAR and short BITs
	classFloat
	classDateTime
	classTime
	classBinary
)

// columnType is a column's real type, whatever the manifest calls it.
type columnType struct {
	class typeClass
	name  string // without arguments
	// scale is the digits that it keeps after the point, of a number or of seconds; -1 if that is not fixed.
	scale              int
	chars, bytes       int // the most that it holds, or 0
	charset, collation string
	members            []string // of an ENUM or a SET
	// unspelled is set if a question mark in members may stand for another character.
	unspelled bool
}

var geometries = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection"}

// maxIntegerBits is the widest BIT that is a number. A wider one may pass 2^63, and is 8 bytes.
const maxIntegerBits = 56

var (
	displayWidth = lazy.Regexp(`\(\d+\)| zerofill`)
	quotedMember = lazy.Regexp(`(?s)'((?:[^']|'')*)'`)
	unescape     = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// declare completes the type from its full spelling, and returns how a manifest spells it.
func (t *columnType) declare(full string, precision int) string {
	full, _, _ = strings.Cut(full, " /*") // MariaDB notes a column's storage in a comment
	switch t.name {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		t.class, t.scale = classExact, 0
		if strings.HasPrefix(full, "tinyint(1)") {
			return "boolean"
		}
		return displayWidth().ReplaceAllString(full, "")
	case "bit":
		if precision > maxIntegerBits {
			t.class, t.bytes = classBinary, 8
			return "binary(8)"
		}
		t.class, t.scale = classExact, 0
		if precision == 1 {
			return "boolean"
		}
		return "bigint unsigned"
	case "decimal":
		t.class = classExact
	case "float", "double":
		t.class = classFloat
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "json":
		t.class = classText
	case "enum", "set":
		t.class = classText
		for _, match := range quotedMember().FindAllStringSubmatch(full, -1) {
			t.members = append(t.members, unescape.Replace(match[1]))
		}
		return t.name
	case "date", "datetime":
		t.class = classDateTime
	case "timestamp":
		t.class = classDateTime
		if t.scale > 0 {
			return fmt.Sprintf("timestamptz(%d)", t.scale)
		}
		return "timestamptz"
	case "time":
		t.class = classTime
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		t.class = classBinary
	}
	return strings.TrimSuffix(full, " zerofill")
}

// canEncode reports whether the column's character set has every character of text. Of the rarer sets
// it says yes, and the server refuses the statement.
func (t *columnType) canEncode(text string) bool {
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

// typeOf returns a column's real type, or the usual one of its kind if the server has not described it.
func typeOf(c *catalog.Column) *columnType {
	if t, ok := c.Native.(*columnType); ok {
		return t
	}
	t := &columnType{}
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

// cellReader returns how to read the cells of a type that the driver hands over as bytes.
func cellReader(typeName string) func([]byte) value.Value {
	switch typeName {
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "BIT", "GEOMETRY", "VECTOR":
		return value.Bytes
	case "TIMESTAMP":
		return func(cell []byte) value.Value { return value.UTC(trimFraction(cell)) }
	case "DATETIME", "TIME":
		return func(cell []byte) value.Value { return value.String(trimFraction(cell)) }
	}
	return func(cell []byte) value.Value { return value.String(string(cell)) }
}

// trimFraction drops the zeros with which the server pads a time's seconds.
func trimFraction(cell []byte) string {
	if bytes.IndexByte(cell, '.') >= 0 {
		cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	}
	return string(cell)
}

// widen returns the number with the fewest digits that a FLOAT column stores as f.
func widen(f float32) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64)
	if math.Abs(short) > math.MaxFloat32 || float32(short) != f {
		return float64(f)
	}
	return short
}
