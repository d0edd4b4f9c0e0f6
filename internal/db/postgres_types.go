package db

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/value"
)

// The families of PostgreSQL's types. Where a family is one type, it has its name.
const (
	pgInteger     = "int8"
	pgNumeric     = "numeric"
	pgMoney       = "money"
	pgFloat4      = "float4"
	pgFloat8      = "float8"
	pgBool        = "bool"
	pgUUID        = "uuid"
	pgDate        = "date"
	pgTime        = "time"
	pgTimestamp   = "timestamp"
	pgTimestamptz = "timestamptz"
	pgBytea       = "bytea"
	pgString      = "text"
	pgInet        = "inet"
	pgEnum        = "enum"
	pgArray       = "array"
	pgOther       = "other" // compared by its text
)

// pgColumn is a column's real type.
type pgColumn struct {
	family string
	bits   int // of an integer
	// scale is the digits kept after the point of a number or a second, if rounds is set. It may be negative.
	scale  int
	rounds bool
	elem   *catalog.Column // of an array
	// foldCase is the COLLATE clause under which lower() knows all of Unicode, if the server has one.
	foldCase string
}

// pgBuiltins gives the family and the manifest's spelling of the types that Postern knows.
var pgBuiltins = map[string]struct {
	family, declared string
	bits             int
}{
	"int2": {pgInteger, "smallint", 16}, "int4": {pgInteger, "integer", 32}, "int8": {pgInteger, "bigint", 64},
	"numeric": {pgNumeric, "numeric", 0}, "money": {pgMoney, "money", 0},
	"float4": {pgFloat4, "real", 0}, "float8": {pgFloat8, "double precision", 0},
	"bool": {pgBool, "boolean", 0}, "uuid": {pgUUID, "uuid", 0}, "bytea": {pgBytea, "bytea", 0},
	"date": {pgDate, "date", 0}, "time": {pgTime, "time", 0},
	"timestamp": {pgTimestamp, "timestamp", 0}, "timestamptz": {pgTimestamptz, "timestamptz", 0},
	"text": {pgString, "text", 0}, "varchar": {pgString, "varchar", 0}, "bpchar": {pgString, "char", 0},
	"citext": {pgString, "citext", 0}, "json": {pgOther, "json", 0}, "jsonb": {pgOther, "jsonb", 0},
}

// pgType is a row of pg_type.
type pgType struct {
	name            string
	kind            string // typtype
	base, elem      int64
	modifier        int
	notNull, filled bool // a domain's NOT NULL and DEFAULT
	labels          []string
}

// pgTypes is a database's types, with the settings that bear on them.
type pgTypes struct {
	byOID      map[int64]*pgType
	moneyScale int
	foldCase   string
}

// describe fills in a column's type. wrapped is set inside a domain or an array.
func (ts *pgTypes) describe(c *catalog.Column, oid int64, modifier int, wrapped bool) {
	t := ts.byOID[oid]
	if t == nil { // made since the types were read
		t = &pgType{name: "unknown"}
	}
	native := &pgColumn{family: pgOther, foldCase: ts.foldCase}
	c.Native, c.Declared = native, t.name
	builtin, known := pgBuiltins[t.name]
	switch {
	case t.kind == "d":
		c.NotNull, c.HasDefault = c.NotNull || t.notNull, c.HasDefault || t.filled
		ts.describe(c, t.base, t.modifier, true)
		return
	case t.kind == "e":
		native.family, c.Declared, c.Enum = pgEnum, "text", t.labels
	case t.elem != 0:
		elem := &catalog.Column{}
		ts.describe(elem, t.elem, modifier, true)
		if native.family, native.elem, c.Declared = pgArray, elem, "text[]"; elem.Known && pgColumnOf(elem).family != pgArray {
			c.Declared = elem.Declared + "[]"
		}
	case t.name == pgInet:
		native.family = pgInet
		return
	case !known || t.kind != "b" || t.name == pgMoney && wrapped: // such money goes by the locale's text
		return
	default:
		native.family, c.Declared, native.bits = builtin.family, builtin.declared, builtin.bits
		ts.modify(c, native, modifier)
	}
	c.Type, c.Known = value.ParseType(c.Declared)
}

// modify applies a type modifier, which is -1 where there is none.
func (ts *pgTypes) modify(c *catalog.Column, native *pgColumn, modifier int) {
	const header = 4 // which the modifiers of numbers and strings include
	switch {
	case native.family == pgMoney:
		native.scale, native.rounds = ts.moneyScale, true
	case native.family == pgInteger:
		native.rounds = true
	case strings.HasPrefix(native.family, pgTime):
		if native.scale, native.rounds = modifier, true; modifier < 0 {
			native.scale = 6
		}
	case modifier < header:
	case native.family == pgString:
		c.Declared += fmt.Sprintf("(%d)", modifier-header)
	case native.family == pgNumeric:
		// The scale is the low 11 bits, with a sign.
		native.scale, native.rounds = ((modifier-header)&0x7ff^1024)-1024, true
		if native.scale >= 0 {
			c.Declared += fmt.Sprintf("(%d,%d)", (modifier-header)>>16, native.scale)
		}
	}
}

// pgFamily returns the family of an operand. One that no live column stands behind goes by its kind.
func pgFamily(x Operand) string {
	if native, ok := cmp.Or(x.Column, &catalog.Column{}).Native.(*pgColumn); ok {
		return native.family
	}
	return [...]string{
		value.Text: pgString, value.Integer: pgInteger, value.Decimal: pgNumeric, value.Float: pgFloat8, value.Boolean: pgBool,
		value.UUID: pgUUID, value.Date: pgDate, value.Time: pgTime, value.DateTime: pgTimestamp, value.Instant: pgTimestamptz,
		value.JSON: pgOther, value.Array: pgOther, value.Blob: pgBytea,
	}[x.Type.Kind]
}

// pgColumnOf returns a column's real type, or the widest of its kind if the server has not described it.
func pgColumnOf(c *catalog.Column) *pgColumn {
	if native, ok := c.Native.(*pgColumn); ok {
		return native
	}
	return &pgColumn{family: pgFamily(Operand{Type: c.Type}), bits: 64, scale: 6}
}
