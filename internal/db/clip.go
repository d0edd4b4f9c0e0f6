package db

import (
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"modernc.org/sqlite"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// A clipped value is its first n bytes or more, its last four characters or more, and its size, padded
// to sizeDigits. So it is longer than n, and no value that Clip leaves whole is.
const sizeDigits, sizeWidth = 10, "10"

// Unclip splits a cell of Clip(x, n) into its two ends, joined, and the size of the whole in bytes.
// For a cell that is whole, clipped is false.
func Unclip(v value.Value, n int) (ends string, size int, clipped bool) {
	if v.Class() != value.ClassText && v.Class() != value.ClassBytes || len(v.String()) <= n {
		return "", 0, false
	}
	end := len(v.String()) - sizeDigits
	size, _ = strconv.Atoi(strings.TrimSpace(v.String()[end:]))
	return v.String()[:end], size, true
}

// fitsIn reports whether a column's declared length keeps its values within n bytes.
func fitsIn(c *catalog.Column, n int) bool { return c.Type.Length > 0 && c.Type.Length*4 <= n }

func (d *postgresDialect) Clip(x Operand, n int) (Operand, bool) {
	sql, most := x.Expr, strconv.Itoa(n)
	switch family := pgFamily(x); {
	case fitsIn(x.Column, n), strings.HasPrefix(x.Column.Declared, "char"): // as text, a char would lose its padding
		return x, false
	case family == pgBytea:
		return x.Over("CASE WHEN octet_length(" + sql + ") > " + most + " THEN substr(" + sql + ", 1, " + most + ") || " +
			"format('%" + sizeWidth + "s', octet_length(" + sql + "))::bytea ELSE " + sql + " END"), true
	case family != pgString && family != pgArray && family != pgOther:
		return x, false
	}
	sql = pgAsText(x)
	size := "octet_length(" + sql + ")"
	if !d.inUTF8.Load() {
		size = "octet_length(convert_to(" + sql + ", 'UTF8'))"
	}
	return x.Over("CASE WHEN " + size + " > " + most + " THEN format('%s%s%" + sizeWidth + "s', substr(" + sql + ", 1, " + most + "), " +
		"right(" + sql + ", 4), " + size + ") ELSE " + sql + " END"), true
}

func (*mysqlDialect) Clip(x Operand, n int) (Operand, bool) {
	t, sql := mysqlTypeOf(x.Column), x.Expr
	switch {
	case fitsIn(x.Column, n), t.class != mysqlText && t.class != mysqlBinary, t.name == "enum", t.name == "set", t.name == "bit":
		return x, false
	case t.class == mysqlText && t.charset != "utf8mb4":
		sql = "CONVERT(" + sql + " USING utf8mb4)"
	}
	size, most := "OCTET_LENGTH("+sql+")", strconv.Itoa(n)
	return x.Over("IF(" + size + " > " + most + ", CONCAT(LEFT(" + sql + ", " + most + "), RIGHT(" + sql + ", 4), " +
		"LPAD(" + size + ", " + sizeWidth + ", ' ')), " + sql + ")"), true
}

// Clip ignores a declared length, as SQLite does. Its test leaves room for a file in UTF-16.
func (*sqliteDialect) Clip(x Operand, n int) (Operand, bool) {
	return x.Over("CASE WHEN octet_length(" + x.Expr + ") > " + strconv.Itoa(n/2) +
		" THEN postern_clip(" + x.Expr + ", " + strconv.Itoa(n) + ") ELSE " + x.Expr + " END"), true
}

func init() {
	sqlite.MustRegisterFunction("postern_clip", &sqlite.FunctionImpl{NArgs: 2, Deterministic: true, VolatileArgs: true, Scalar: sqliteClip})
}

// sqliteClip is in Go because SQLite's own functions stop at a NUL.
func sqliteClip(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	n := int(args[1].(int64))
	switch v := args[0].(type) {
	case string:
		return string(clip(v, n)), nil
	case []byte:
		return clip(v, n), nil
	}
	return args[0], nil
}

func clip[T string | []byte](v T, n int) []byte {
	const tail = 16 // four characters at their longest
	if len(v) <= n {
		return append([]byte{}, v...)
	}
	return fmt.Appendf(nil, "%s%s%*d", v[:n], v[len(v)-tail:], sizeDigits, len(v))
}
