// Package value carries data between JSON and a database without changing it.
package value

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/lazy"
)

// Kind is how a field's values are read and written.
type Kind uint8

// The kinds. DateTime has no zone and is never shifted; Instant has one.
const (
	Text Kind = iota
	Integer
	Decimal
	Float
	Boolean
	UUID
	Date
	Time
	DateTime
	Instant
	JSON
	Array
	Blob
)

func (k Kind) String() string {
	return [...]string{"text", "integer", "decimal", "float", "boolean", "uuid", "date", "time",
		"datetime", "timestamptz", "json", "array", "blob"}[k]
}

// IsNumber reports whether values of the kind can be added up.
func (k Kind) IsNumber() bool { return k == Integer || k == Decimal || k == Float }

// IsFlag reports whether 0 means "not set" in a soft-delete column of this kind, as NULL does in any.
func (k Kind) IsFlag() bool { return k == Boolean || k == Integer }

// IsCalendar reports whether values of the kind start with a date.
func (k Kind) IsCalendar() bool { return k == Date || k == DateTime || k == Instant }

// IsOrdered reports whether every database can sort and compare values of the kind.
func (k Kind) IsOrdered() bool { return k != JSON && k != Array && k != Blob }

// Type is a declared type. The zero Type is text of any length.
type Type struct {
	Kind Kind
	// Elem is the kind of an Array's elements.
	Elem     Kind
	Unsigned bool
	Rounds   bool // a Float takes the nearest value to digits that it cannot keep
	// Length is the most characters of a Text or bytes of a Blob; 0 is no limit.
	Length int
	// Precision and Scale are a Decimal's digits, in all and after the point. A Precision of 0
	// leaves both open.
	Precision, Scale int
	// Zone is where a time given without an offset is meant. Nil refuses such an Instant.
	Zone *time.Location
	// Form, unless nil, is how its values lie in their column. NullAs, unless nil, is what stands there for none.
	Form   *Form
	NullAs *Value
}

var spellings = map[Kind]string{
	Text: "text,string,varchar,char,character,character varying,varying character,nvarchar,nchar,native character," +
		"clob,ntext,tinytext,mediumtext,longtext,citext,bpchar,varchar2,enum,set",
	Integer:  "integer,int,tinyint,smallint,mediumint,bigint,big int,int2,int4,int8,serial,smallserial,bigserial,year",
	Decimal:  "decimal,numeric,dec,number,money",
	Float:    "float,real,double,double precision,float4,float8",
	Boolean:  "boolean,bool",
	UUID:     "uuid",
	Date:     "date",
	Time:     "time,time without time zone",
	DateTime: "datetime,timestamp,timestamp without time zone",
	Instant:  "timestamptz,timestamp with time zone,datetimetz",
	JSON:     "json,jsonb",
	Array:    "array",
	Blob:     "blob,bytea,binary,varbinary,tinyblob,mediumblob,longblob",
}

var kindOf = func() map[string]Kind {
	kinds := map[string]Kind{}
	for kind, list := range spellings {
		for name := range strings.SplitSeq(list, ",") {
			kinds[name] = kind
		}
	}
	return kinds
}()

// TypeNames returns the type names that ParseType knows, for suggestions.
func TypeNames() []string {
	var all []string
	for kind := range Blob + 1 {
		all = append(all, strings.Split(spellings[kind], ",")...)
	}
	return all
}

var typeArguments = lazy.Regexp(`\(.*\)`)

// ParseType reads a SQL type such as "VARCHAR(120)", "numeric(10,2)", "bigint unsigned" or "text[]".
// For a name that it does not know it returns text and false.
func ParseType(declared string) (Type, bool) {
	declared = strings.ToLower(strings.TrimSpace(declared))
	if element, ok := strings.CutSuffix(declared, "[]"); ok {
		t, _ := ParseType(strings.TrimRight(element, "[]"))
		return Type{Kind: Array, Elem: t.Kind}, true
	}
	var t Type
	var words []string
	for word := range strings.FieldsSeq(typeArguments().ReplaceAllString(declared, " ")) {
		if word == "unsigned" {
			t.Unsigned = true
		} else if word != "zerofill" && word != "signed" {
			words = append(words, word)
		}
	}
	name := strings.Join(words, " ")
	kind, known := kindOf[name]
	if !known {
		return Type{}, false
	}
	t.Kind = kind
	first, second, _ := strings.Cut(strings.Trim(typeArguments().FindString(declared), "()"), ",")
	switch {
	case kind == Decimal && size(first) > 0:
		t.Precision, t.Scale = min(size(first), maxDigits), min(size(second), maxDigits)
	case kind == Text || kind == Blob:
		t.Length = size(first)
	case name == "tinyint" && size(first) == 1:
		t.Kind = Boolean
	}
	return t, true
}

// size reads a type's argument; one that is no size, such as "max", is 0.
func size(argument string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(argument))
	return min(max(n, 0), math.MaxInt32)
}

// Loose returns the type without its limits, for a value that is compared rather than stored.
func (t Type) Loose() Type {
	t.Length, t.Precision, t.Scale = 0, 0, 0
	t.Rounds = true
	return t
}
