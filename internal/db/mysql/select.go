package mysql

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/value"
)

func (*dialect) Read(x db.Operand) string {
	if t := typeOf(x.Column); t.name == "bit" && t.class == classExact {
		return "(" + x.Expr + " + 0)"
	}
	return x.Expr
}

func (d *dialect) Sortable(x db.Operand) string {
	switch t := typeOf(x.Column); {
	case t.name == "enum", t.name == "set", t.name == "json":
		return "CONCAT(" + x.Expr + ")" // as text, which a number would not be compared with
	case t.name == "year":
		return "(" + x.Expr + " + 0)" // or 24 would mean 2024
	case t.name == "bit" && t.class == classBinary:
		return "CAST(" + x.Expr + " AS BINARY)"
	}
	return d.Read(x)
}

// Rank leaves a table's own ENUM bare, which the server sorts by its members' places, through an index. Anything that is
// worked out of one is text.
func (d *dialect) Rank(x db.Operand) string {
	switch {
	case x.Column.Enum == nil:
		return d.Sortable(x)
	case strings.HasSuffix(x.Expr, "."+x.Column.SQL):
		return x.Expr
	}
	var places []string
	for i, label := range append(slices.Clip(x.Column.Enum), "") {
		places = append(places, "WHEN X'"+hex.EncodeToString([]byte(label))+"' THEN "+strconv.Itoa((i+1)%(len(x.Column.Enum)+1)))
	}
	return "(CASE CAST(" + asText(x.Expr) + " AS BINARY) " + strings.Join(places, " ") + " END)"
}

func (d *dialect) Extreme(x db.Operand, fn expr.Function) string {
	if x.Column.Enum == nil {
		return string(fn) + "(" + d.Sortable(x) + ")"
	}
	return "SUBSTRING(" + string(fn) + "(CONCAT(LPAD(" + d.Rank(x.Over("("+x.Expr+")")) + ", 5, '0'), " + x.Expr + ")), 6)"
}

func (*dialect) Unpack(x db.Operand) string {
	digits := x.Expr
	switch form := x.Type.Form; {
	case form.Unit > 0:
		return "(TIMESTAMP '1970-01-01 00:00:00.000000' + INTERVAL ROUND(CAST(" + x.Expr + " AS DECIMAL(40, 9)) * " + strconv.FormatInt(int64(form.Unit), 10) + " / 1000) MICROSECOND)"
	case form.Kind != value.UUID:
		return asText("ST_AsText(" + x.Expr + ")")
	case form == value.SwappedUUID:
		digits = "HEX(CONCAT(MID(" + x.Expr + ", 5, 4), MID(" + x.Expr + ", 3, 2), LEFT(" + x.Expr + ", 2), MID(" + x.Expr + ", 9)))"
	case form == value.BinaryUUID:
		digits = "HEX(" + x.Expr + ")"
	}
	return asText("LOWER(INSERT(INSERT(INSERT(INSERT(" + digits + ", 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, 0, '-'))")
}

var (
	zeroDate = lazy.Regexp(`^\d{4}-(00-[0-2]\d|00-3[01]|0\d-00|1[0-2]-00)( ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?)?$`)
	longTime = lazy.Regexp(`^-?([0-7]?\d\d|8[0-2]\d|83[0-8]):[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
)

func (*dialect) IsOdd(x db.Operand, text string) bool {
	switch typeOf(x.Column).class {
	case classDateTime:
		return zeroDate().MatchString(text)
	case classTime:
		return longTime().MatchString(text)
	default:
		return x.Type.Kind == value.Boolean && value.IsNumeral(text)
	}
}

func (*dialect) Sum(x db.Operand) db.Operand {
	if x.IsComputed() {
		return x.Over("SUM(" + x.Expr + ")")
	}
	sum := columnType{class: classExact, name: "decimal", scale: typeOf(x.Column).scale}
	switch {
	case typeOf(x.Column).class == classExact:
	case x.Type.Kind == value.Float:
		sum = columnType{class: classFloat, name: "double", scale: -1}
	default:
		sum.scale = min(x.Type.Scale, maxScale)
		if x.Type.Kind == value.Decimal && x.Type.Precision == 0 {
			sum.scale = maxScale
		}
		x.Expr = fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", x.Expr, sum.scale)
	}
	return db.Operand{Expr: "SUM(" + x.Expr + ")", Column: &catalog.Column{Native: &sum}, Type: x.Type}
}

// maxCollected is the bytes at which GROUP_CONCAT cuts its result, with only a warning.
const maxCollected = "4194304"

func (*dialect) Collect(c db.Collection) string {
	item, separator := c.X.Expr, "''"
	if c.Array {
		item, separator = asText(item), "','"
		if kind := c.X.Type.Kind; kind != value.Integer && kind != value.Float {
			item = "JSON_QUOTE(" + item + ")"
		}
		item = "COALESCE(" + item + ", 'null')"
	}
	all := "GROUP_CONCAT(" + c.Distinct + "IF(" + c.Where + ", " + item + ", NULL)" + c.OrderBy + " SEPARATOR " + separator + ")"
	all = failIf("OCTET_LENGTH("+all+") > "+maxCollected+" - 4", all)
	if c.Array {
		all = "CONCAT('[', " + all + ", ']')"
	}
	return asText(all)
}

func (*dialect) Bucket(x db.Operand, length int) string {
	return "LEFT(" + x.Expr + ", " + strconv.Itoa(length) + ")"
}

func (*dialect) Clips(column *catalog.Column, n int) bool {
	t := typeOf(column)
	return !db.FitsIn(column, n) && (t.class == classText || t.class == classBinary) && t.name != "enum" && t.name != "set" && t.name != "bit"
}

func (*dialect) Clip(x db.Operand, n int) db.Operand {
	t, sql := typeOf(x.Column), x.Expr
	if t.class == classText && t.charset != "utf8mb4" {
		sql = "CONVERT(" + sql + " USING utf8mb4)"
	}
	size, most := "OCTET_LENGTH("+sql+")", strconv.Itoa(n)
	return x.Over("IF(" + size + " > " + most + ", CONCAT(LEFT(" + sql + ", " + most + "), RIGHT(" + sql + ", 4), " +
		"LPAD(" + size + ", " + strconv.Itoa(db.ClipSizeDigits) + ", ' ')), " + sql + ")")
}

func (*dialect) Piece(x db.Operand, skip, n int) string {
	return "SUBSTRING(CONVERT(" + x.Expr + " USING utf8mb4), " + strconv.Itoa(skip+1) + ", " + strconv.Itoa(n) + ")"
}

// Cell casts bytes, which a UNION would read as text in the connection's character set.
func (d *dialect) Cell(s *db.SQL, x db.Operand, stored value.Value) {
	if stored.Class() == value.ClassBytes {
		s.Add("CAST(").Bind(stored).Add(" AS BINARY)")
		return
	}
	d.Param(s, x, stored)
}

// unicodeCharsets convert to utf8mb4 and back without a loss.
var unicodeCharsets = []string{"", "utf8", "utf8mb3", "utf8mb4", "latin1", "binary"}

func (d *dialect) Losses(t *catalog.Table, alias string) (losses []db.Loss) {
	for _, column := range t.Columns {
		switch x, native := alias+"."+column.SQL, typeOf(column); {
		case column.Generated:
		case native.name == "enum":
			losses = append(losses, db.Loss{Column: column, Test: x + " + 0 = 0", Why: "has an ENUM with the blank value that stands for an error, which cannot be written"})
		case native.name == "json":
			losses = append(losses, db.Loss{Column: column, Test: x + " <> CAST(CAST(" + x + " AS CHAR) AS JSON)", Why: "has JSON with a date, a decimal or bytes, which its text does not bring back"})
		case native.class == classText && !slices.Contains(unicodeCharsets, native.charset):
			again := "CONVERT(CONVERT(" + x + " USING utf8mb4) USING " + d.Quote(native.charset) + ")"
			losses = append(losses, db.Loss{Column: column, Test: "CAST(" + x + " AS BINARY) <> CAST(" + again + " AS BINARY)", Why: "has text in " + native.charset + " that does not survive conversion to Unicode"})
		}
	}
	return losses
}
