package postgres

import (
	"strings"
	"unicode"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// A pattern is tested under a collation of Postern's choice, so that it means the same on every database. No trigram index serves
// that test, so where a column has one, a looser test that it does serve goes first.

// trigramsQuery finds the indexes on a column, or on its lower case. It leaves out a collation that may be Turkish, where I is no i.
const trigramsQuery = `SELECT a.attrelid, a.attname, indkey[i] = 0
FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) i
JOIN pg_opclass o ON o.oid = indclass[i] AND o.opcname IN ('gin_trgm_ops', 'gist_trgm_ops')
JOIN pg_attribute a ON a.attrelid = indrelid AND a.attcollation = 100 AND (a.attnum = indkey[i] OR indkey[i] = 0 AND
	substring(indexprs::text FROM '^\(\{FUNCEXPR :funcid 870 [^{]*(?:\{RELABELTYPE :arg )?\{VAR :varno 1 :varattno (\d+) ') = a.attnum::text)
WHERE indexrelid >= 16384 AND indisvalid AND lower('I') = 'i'`

// trigramIndex is what a column's trigram index holds.
type trigramIndex uint8

const (
	noTrigrams trigramIndex = iota
	trigramsOfText
	trigramsOfLower
)

func (r *catalogReader) readTrigrams(row []value.Value) {
	t := r.tables[row[0].Int()]
	if t == nil || t.Column(row[1].String()) == nil {
		return
	}
	native := typeOf(t.Column(row[1].String()))
	native.trigrams = trigramsOfText
	if row[2].Int() == 1 {
		native.trigrams = trigramsOfLower
	}
}

// whereLike appends a pattern test.
func whereLike(s *db.SQL, x db.Operand, op expr.Op, v value.Value) {
	collation, isASCII := ` COLLATE "C"`, db.IsASCII(v)
	if !isASCII && x.Column != nil {
		collation = typeOf(x.Column).foldCase
	}
	s.Add("(")
	addTrigramTest(s, x, op.Pattern(v.String()), isASCII)
	db.Like(s, "lower("+asText(x)+collation+")", op, v)
	s.Add(")")
}

func addTrigramTest(s *db.SQL, x db.Operand, pattern string, asciiOnly bool) {
	if x.Column == nil || typeOf(x.Column).trigrams == noTrigrams {
		return
	}
	test := asText(x) + " ILIKE "
	if typeOf(x.Column).trigrams == trigramsOfLower {
		test = "lower(" + asText(x) + ") LIKE "
	}
	s.Add(test).BindText(loosePattern(strings.ToLower(pattern), asciiOnly)).Add(" ESCAPE '", expr.PatternEscape, "' AND ")
}

// loosePattern puts a wildcard for each letter of a lower-case pattern that the database's own collation may not match as Postern's does.
// Outside ASCII that is any with a case, and then also i and k, for İ and the Kelvin sign. _ may stand for İ, whose lower case can be two.
func loosePattern(pattern string, isASCII bool) string {
	var out strings.Builder
	escaped := false
	for _, r := range pattern {
		isUnsure := r == '_' && !escaped || !isASCII && (r == 'i' || r == 'k' || r > unicode.MaxASCII && (unicode.SimpleFold(r) != r || unicode.IsMark(r)))
		if isUnsure {
			r = '%'
		}
		escaped = !escaped && string(r) == expr.PatternEscape
		out.WriteRune(r)
	}
	return out.String()
}
