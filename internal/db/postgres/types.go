package postgres

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// The families of PostgreSQL's types. Where a family is one type, it has its name.
const (
	familyInteger     = "int8"
	familyNumeric     = "numeric"
	familyMoney       = "money"
	familyFloat4      = "float4"
	familyFloat8      = "float8"
	familyBool        = "bool"
	familyUUID        = "uuid"
	familyDate        = "date"
	familyTime        = "time"
	familyTimestamp   = "timestamp"
	familyTimestamptz = "timestamptz"
	familyBytea       = "bytea"
	familyText        = "text"
	familyOrdered     = "ordered" // read as text, and compared by the server in its own order
	familyEnum        = "enum"
	familyArray       = "array"
	familyOther       = "other" // compared by its text
)

// columnType is a column's real type.
type columnType struct {
	family string
	bits   int // of an integer
	// scale is the digits kept after the point of a number or a second, if rounds is set. It may be negative.
	scale  int
	rounds bool
	elem   *catalog.Column // of an array
	// moneyText is set for money inside a domain or an array, which goes by the locale's text.
	moneyText bool
	// wrapped is set inside a domain, which must be taken off before an enum or a range meets an operator.
	wrapped bool
	// foldCase is the COLLATE clause under which lower() knows all of Unicode, if the server has one.
	foldCase string
	trigrams trigramIndex
}

// builtins gives the family and the manifest's spelling of the types that Postern knows.
var builtins = map[string]struct {
	family, declared string
	bits             int
}{
	"int2": {familyInteger, "smallint", 16}, "int4": {familyInteger, "integer", 32}, "int8": {familyInteger, "bigint", 64},
	"numeric": {familyNumeric, "numeric", 0}, "money": {familyMoney, "money", 0},
	"float4": {familyFloat4, "real", 0}, "float8": {familyFloat8, "double precision", 0},
	"bool": {familyBool, "boolean", 0}, "uuid": {familyUUID, "uuid", 0}, "bytea": {familyBytea, "bytea", 0},
	"date": {familyDate, "date", 0}, "time": {familyTime, "time", 0},
	"timestamp": {familyTimestamp, "timestamp", 0}, "timestamptz": {familyTimestamptz, "timestamptz", 0},
	"text": {familyText, "text", 0}, "varchar": {familyText, "varchar", 0}, "bpchar": {familyText, "char", 0},
	"citext": {familyText, "citext", 0}, "json": {familyOther, "json", 0}, "jsonb": {familyOther, "jsonb", 0},
}

// orderedTypes are those, besides the ranges, of familyOrdered.
var orderedTypes = []string{"interval", "inet", "cidr", "macaddr", "macaddr8", "timetz", "bit", "varbit", "pg_lsn"}

// typeRow is a row of pg_type.
type typeRow struct {
	name            string
	kind            string // typtype
	base, elem      int64
	modifier        int
	notNull, filled bool // a domain's NOT NULL and DEFAULT
	labels          []string
}

// typeCatalog is a database's types, with the settings that bear on them.
type typeCatalog struct {
	byOID      map[int64]*typeRow
	moneyScale int
	foldCase   string
}

// describe fills in a column's type. wrapped is set inside a domain or an array.
func (ts *typeCatalog) describe(c *catalog.Column, oid int64, modifier int, wrapped bool) {
	t := ts.byOID[oid]
	if t == nil { // made since the types were read
		t = &typeRow{name: "unknown"}
	}
	native := &columnType{family: familyOther, foldCase: ts.foldCase, wrapped: wrapped}
	c.Native, c.Declared = native, t.name
	builtin, known := builtins[t.name]
	switch {
	case t.kind == "d":
		c.NotNull, c.HasDefault = c.NotNull || t.notNull, c.HasDefault || t.filled
		ts.describe(c, t.base, t.modifier, true)
		return
	case t.kind == "e":
		native.family, c.Declared, c.Enum, c.TypeID = familyEnum, "text", t.labels, oid
	case t.elem != 0:
		elem := &catalog.Column{}
		ts.describe(elem, t.elem, modifier, true)
		native.family, native.elem, c.Declared = familyArray, elem, "text[]"
		c.EqualArrays = typeOf(elem).family != familyOther && typeOf(elem).family != familyArray && !wrapped
		if elem.Known && typeOf(elem).family != familyArray {
			c.Declared = elem.Declared + "[]"
		}
	case t.kind == "b" && (t.name == "geometry" || t.name == "geography"):
		c.Geometry = value.EWKB
		return
	case t.kind == "r" || t.kind == "m" || t.kind == "b" && slices.Contains(orderedTypes, t.name):
		native.family, c.Ordered, c.TypeID = familyOrdered, true, oid
		return
	case !known || t.kind != "b":
		return
	case t.name == familyMoney && wrapped:
		native.moneyText = true
		return
	default:
		native.family, c.Declared, native.bits = builtin.family, builtin.declared, builtin.bits
		ts.modify(c, native, modifier)
	}
	c.Type, c.Known = value.ParseType(c.Declared)
}

// modify applies a type modifier, which is -1 where there is none.
func (ts *typeCatalog) modify(c *catalog.Column, native *columnType, modifier int) {
	const header = 4 // which the modifiers of numbers and strings include
	switch {
	case native.family == familyMoney:
		native.scale, native.rounds = ts.moneyScale, true
	case native.family == familyInteger:
		native.rounds = true
	case strings.HasPrefix(native.family, familyTime):
		native.scale, native.rounds = modifier, true
		if modifier < 0 {
			native.scale = 6
		}
	case modifier < header:
	case native.family == familyText:
		c.Declared += fmt.Sprintf("(%d)", modifier-header)
	case native.family == familyNumeric:
		// The scale is the low 11 bits, with a sign.
		native.scale, native.rounds = ((modifier-header)&0x7ff^1024)-1024, true
		if native.scale >= 0 {
			c.Declared += fmt.Sprintf("(%d,%d)", (modifier-header)>>16, native.scale)
		}
	}
}

// familyOf returns the family of an operand. One that no live column stands behind goes by its kind.
func familyOf(x db.Operand) string {
	if native, ok := cmp.Or(x.Column, &catalog.Column{}).Native.(*columnType); ok {
		return native.family
	}
	return [...]string{
		value.Text: familyText, value.Integer: familyInteger, value.Decimal: familyNumeric, value.Float: familyFloat8, value.Boolean: familyBool,
		value.UUID: familyUUID, value.Date: familyDate, value.Time: familyTime, value.DateTime: familyTimestamp, value.Instant: familyTimestamptz,
		value.JSON: familyOther, value.Array: familyOther, value.Blob: familyBytea,
	}[x.Type.Kind]
}

// typeOf returns a column's real type, or the widest of its kind if the server has not described it.
func typeOf(c *catalog.Column) *columnType {
	if native, ok := c.Native.(*columnType); ok {
		return native
	}
	return &columnType{family: familyOf(db.Operand{Type: c.Type}), bits: 64, scale: 6}
}

// fixedTypes knows the types whose OIDs are the same on every server.
var fixedTypes = sync.OnceValue(pgtype.NewMap)

func resultColumn(field pgconn.FieldDescription) db.ResultColumn {
	column := db.ResultColumn{Name: field.Name}
	if t, ok := fixedTypes().TypeForOID(field.DataTypeOID); ok {
		elem, isArray := strings.CutPrefix(t.Name, "_")
		declared := "text"
		if builtin, ok := builtins[elem]; ok {
			declared = builtin.declared
		}
		if isArray {
			declared += "[]"
		}
		column.Type, column.Known = value.ParseType(declared)
	}
	return column
}

// textOf spells a value as the server reads it.
func textOf(v value.Value) string {
	text := v.String()
	if v.Class() == value.ClassReal && strings.HasSuffix(text, "Inf") {
		return strings.TrimPrefix(text, "+") + "inity"
	}
	return text
}

// readCell reads a cell. What it cannot read stays the server's text, which binds back all the same.
func readCell(oid uint32, cell []byte) value.Value {
	if cell == nil {
		return value.Value{}
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
			return value.Int(n)
		}
	case pgtype.Float4OID, pgtype.Float8OID:
		if f, err := strconv.ParseFloat(string(cell), 64); err == nil {
			return value.Real(f)
		}
	case pgtype.BoolOID:
		return value.Bool(string(cell) == "t")
	case pgtype.ByteaOID:
		if data, err := hex.AppendDecode(nil, cell[min(len(cell), len(`\x`)):]); err == nil {
			return value.TakeBytes(data)
		}
	case pgtype.TimestamptzOID:
		if at, ok := value.StoredTime(string(cell)); ok && at.Year() >= 1 && at.Year() <= 9999 {
			return value.String(at.Format(time.RFC3339Nano))
		}
	}
	return value.String(string(cell))
}
