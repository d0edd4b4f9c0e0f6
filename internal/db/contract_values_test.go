package db_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// encode returns a cell as decode takes it.
func (s *subject) encode(x db.Operand, cell value.Value) string {
	s.Helper()
	if cell.Class() == value.ClassBytes { // of which Append gives only the size
		return strconv.Quote(base64.StdEncoding.EncodeToString([]byte(cell.String())))
	}
	text, err := x.Type.Append(nil, cell)
	s.must(err)
	return string(text)
}

func (s *subject) decode(x db.Operand, text string) value.Value {
	s.Helper()
	v, err := x.Type.Decode([]byte(text))
	s.must(err)
	return v
}

// valuesClause has a value come out as it went in, and find its row: as an argument, as a stored value, and as a Cell.
func valuesClause(s *subject) {
	s.app.Exec(`CREATE TABLE t (id INT, big BIGINT, price DECIMAL(12,2), ratio {double}, flag BOOLEAN, name VARCHAR(20), data {blob},
		day DATE, seen {datetime}, at {instant})`)
	for id, c := range [][2]string{
		{"big", `"9223372036854775807"`}, {"big", `"-9007199254740993"`}, {"price", `"-1234567890.10"`}, {"ratio", `0.30000000000000004`},
		{"flag", `true`}, {"flag", `false`}, {"name", `"O'\\ \"ação\" 🙂 "`}, {"name", `""`}, {"data", `"AP8nAA=="`},
		{"day", `"2024-02-29"`}, {"seen", `"2025-03-01 09:00:01"`}, {"at", `"2025-03-01T09:00:01Z"`},
	} {
		x, row := s.operand(c[0]), strconv.Itoa(id)
		decoded := s.decode(x, c[1])
		stored, err := s.pool.Store(x, decoded)
		s.must(err)
		insert := s.sql("INSERT INTO t (id, ", x.Expr, ") VALUES (", row, ", ").Bind(stored).Add(")")
		s.must(s.write(insert))
		read := s.cells(s.sql("SELECT ", s.pool.Read(x), " FROM t WHERE id = ", row))
		s.want(c[0], s.encode(x, read[0]), c[1])

		where, param := s.sql("SELECT id FROM t WHERE "), s.sql("SELECT id FROM t WHERE ", s.pool.Sortable(x), " = ")
		s.pool.Where(where, x, expr.Eq, []value.Value{decoded})
		s.pool.Param(param, x, read[0])
		cell := s.sql("SELECT id FROM (SELECT id, ", x.Expr, " FROM t WHERE 1 = 0 UNION ALL SELECT ", row, ", ")
		s.pool.Cell(cell, x, read[0])
		s.pool.Where(cell.Add(") u WHERE "), x, expr.Eq, []value.Value{decoded})
		for _, query := range []*db.SQL{where, param, cell} {
			s.want(c[1]+" in "+query.String(), s.cells(query), "["+row+"]")
		}
	}
	price := s.operand("price")
	price.Type = value.Type{Kind: value.Decimal} // a manifest that claims more than the column keeps
	if stored, err := s.pool.Store(price, s.decode(price, `"0.12345678901234567890123"`)); err == nil {
		s.Errorf("a number that the column would round is stored as %v", stored)
	}
}

func operatorsClause(s *subject) {
	s.app.Exec(`CREATE TABLE t (id INT, price DECIMAL(8,2), name VARCHAR(20), seen {datetime});
		INSERT INTO t VALUES (1, 9.5, 'Ann', '2025-01-01 00:00:00'), (2, 10, 'ann', '2025-01-01 23:59:59'),
			(3, 10.01, '50%_É!', '2025-01-02 00:00:00'), (4, NULL, NULL, NULL)`)
	untested := slices.Clone(expr.Ops)
	for _, c := range []struct {
		column       string
		op           expr.Op
		values, want string
	}{
		{"name", expr.Eq, "ann", "[2]"}, {"name", expr.Eq, "ann ", "[]"}, {"name", expr.Ne, "ann", "[1 3]"},
		{"id", expr.Eq, "9223372036854775807", "[]"}, {"id", expr.Lt, "9223372036854775807", "[1 2 3 4]"},
		{"price", expr.Lt, "10", "[1]"}, {"price", expr.Le, "10", "[1 2]"}, {"price", expr.Gt, "10", "[3]"}, {"price", expr.Ge, "10", "[2 3]"},
		{"price", expr.In, "9.50|10.01|7", "[1 3]"}, {"price", expr.NotIn, "10|7", "[1 3]"}, {"price", expr.Between, "9.5|10", "[1 2]"},
		{"seen", expr.Between, "2025-01-01T00:00:01|2025-01-02T00:00:00", "[2 3]"}, {"seen", expr.Gt, "2025-01-01T23:59:58.5", "[2 3]"},
		{"name", expr.Like, "A_N", "[1 2]"}, {"name", expr.Like, `%\%%`, "[3]"}, {"name", expr.Contains, "_é!", "[3]"}, {"name", expr.Contains, "a_", "[]"},
		{"name", expr.StartsWith, "aN", "[1 2]"}, {"name", expr.StartsWith, "%", "[]"},
		{"seen", expr.IsNull, "", "[4]"}, {"name", expr.NotNull, "", "[1 2 3]"},
	} {
		x, query := s.operand(c.column), s.sql("SELECT id FROM t WHERE ")
		var values []value.Value
		for text := range strings.FieldsFuncSeq(c.values, func(r rune) bool { return r == '|' }) {
			values = append(values, s.decode(x, strconv.Quote(text)))
		}
		s.pool.Where(query, x, c.op, values)
		s.want(fmt.Sprint(c.column, " ", c.op, " ", c.values), s.cells(query.Add(" ORDER BY id")), c.want)
		untested = slices.DeleteFunc(untested, func(op expr.Op) bool { return op == c.op })
	}
	s.want("operators with no row in this test", untested, "[]")
}

func aggregatesClause(s *subject) {
	s.app.Exec(`CREATE TABLE t (big BIGINT, price DECIMAL(8,2), day DATE, seen {datetime});
		INSERT INTO t VALUES (9223372036854775807, 0.1, '2024-02-29', '2025-12-31 23:59:59'), (9223372036854775807, 0.2, NULL, NULL), (NULL, NULL, NULL, NULL)`)
	for column, want := range map[string]string{"big": "18446744073709551614", "price": "0.3"} {
		query := s.sql("SELECT ", s.pool.Read(s.pool.Sum(s.operand(column))), " FROM t")
		if got := s.cells(query)[0]; !value.SameNumber(got.String(), want) {
			s.Errorf("the sum of %s is %v, want %s", column, got, want)
		}
		s.want("the sum of no rows is NULL", s.cells(query.Add(" WHERE 1 = 0"))[0].IsNull(), "true")
	}
	for column, day := range map[string]string{"day": "2024-02-29", "seen": "2025-12-31"} {
		for _, length := range []int{4, 7, 10} {
			s.want(column, s.cells(s.sql("SELECT ", s.pool.Bucket(s.operand(column), length), " FROM t WHERE day IS NOT NULL")), "["+day[:length]+"]")
		}
	}
}

func clipClause(s *subject) {
	s.app.Exec("CREATE TABLE t (body TEXT)")
	const n = 100
	x := s.pool.Clip(s.operand("body"), n)
	s.want("whether text is clipped", s.pool.Clips(x.Column, n), "true")
	for _, text := range []string{strings.Repeat("a", n), strings.Repeat("a", n-3) + "wxyz", "a" + strings.Repeat("é", 5000) + "wxy🙂"} {
		s.app.Exec("DELETE FROM t")
		s.must(s.write(s.sql("INSERT INTO t VALUES (").BindText(text).Add(")")))
		cell := s.cells(s.sql("SELECT ", s.pool.Read(x), " FROM t"))[0]
		ends, size, clipped := db.Unclip(cell, n)
		if len(text) <= n {
			s.want("a text that fits", []any{clipped, cell.String() == text}, "[false true]")
		} else if size != len(text) || len(ends) > 5*n || !strings.HasPrefix(ends, text[:n]) || !strings.HasSuffix(ends, string([]rune(text)[utf8.RuneCountInString(text)-4:])) {
			s.Errorf("of %d bytes: got %q and the size %d", len(text), ends, size)
		}
	}
}

// byHand runs a clause on columns that have only a Name, SQL and Type, as a test with no database builds them.
func byHand(clause func(*subject)) func(*subject) {
	return func(s *subject) {
		s.byHand = true
		clause(s)
	}
}
