package binder

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// ownFunctions are those that only the manifest's SQL has.
var ownFunctions = []string{"has_program", "in_group", "readable", "uuid_v4", "uuid_v7", "ulid", "cuid", "random_token"}

func (b *binder) ownCall(call *ast.FuncCall, name string) expr.Expr {
	switch at := call.Location; {
	case name == "has_program" || name == "in_group":
		return b.callerHas(name, call)
	case name == "readable":
		return b.readable(call)
	case name == "random_token":
		return b.randomToken(call)
	case len(call.Args) > 0:
		return b.fail(at, "%s() takes no argument.", name)
	case name == "uuid_v4":
		return b.random(at, value.UUID, uuid.NewString())
	case name == "uuid_v7":
		return b.random(at, value.UUID, uuid.Must(uuid.NewV7()).String())
	case name == "ulid":
		return b.random(at, value.Text, ulid.MustNew(ulid.Now(), rand.Reader).String())
	default: // a cuid's shape, with random digits for its counter and fingerprint
		return b.random(at, value.Text, fmt.Sprintf("c%08s%s", strconv.FormatInt(time.Now().UnixMilli(), 36), randomDigits(16, 36)))
	}
}

func (b *binder) random(at int32, kind value.Kind, id string) expr.Expr {
	if !b.isValue {
		return b.fail(at, "A random id can only be a field's value.")
	}
	b.Random = true
	return constantAs(value.String(id), kind)
}

// maxToken is the most characters of a random_token.
const maxToken = 256

func (b *binder) randomToken(call *ast.FuncCall) expr.Expr {
	length := 0
	if len(call.Args) == 1 {
		length = int(call.Args[0].GetAConst().GetIval().GetIval())
	}
	if length < 1 || length > maxToken {
		return b.fail(call.Location, "random_token() takes its length, a number from 1 to %d.", maxToken)
	}
	return b.random(call.Location, value.Text, randomDigits(length, big.MaxBase))
}

// randomDigits draws from 0-9, a-z and then A-Z.
func randomDigits(length int, base int64) string {
	n, _ := rand.Int(rand.Reader, new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(length)), nil)) // the reader never fails
	return fmt.Sprintf("%0*s", length, n.Text(int(base)))
}

func (b *binder) callerHas(name string, call *ast.FuncCall) expr.Expr {
	_, kind, _ := strings.Cut(name, "_")
	if len(call.Args) != 1 || call.Args[0].GetAConst().GetSval() == nil {
		return b.fail(call.Location, "%s() takes the name of one %s, in single quotes.", name, kind)
	}
	what := call.Args[0].GetAConst().GetSval().Sval
	b.Mentions = append(b.Mentions, Mention{Kind: kind, Name: what, Location: call.Location})
	switch {
	case b.Caller == nil:
		return unknownTest
	case kind == "program":
		return expr.Bool(b.Caller.Holds(what))
	}
	return expr.Bool(b.Caller.InGroup(what))
}

// readable binds the test that the caller's scope reaches the row with a key.
func (b *binder) readable(call *ast.FuncCall) expr.Expr {
	at := call.Location
	if len(call.Args) < 2 || call.Args[0].GetAConst().GetSval() == nil {
		return b.fail(at, "readable() takes a table's name in single quotes, and then the row's key.")
	}
	name, key := call.Args[0].GetAConst().GetSval().Sval, b.values(call.Args[1:])
	if b.Schema == nil {
		return unknownTest
	}
	t := b.Schema.Listed(name)
	switch {
	case t == nil:
		var known []string
		for _, listed := range b.Schema.Tables {
			known = append(known, listed.Entity.Table)
		}
		return b.fail(at, "readable() needs a table that both the manifest and the database have, and %s is none.%s", names.Quote(name), names.Hint(name, known))
	case len(t.Identity) != len(key):
		return b.fail(at, "The key of %s has %d columns, and readable() is given %d.", names.Quote(name), len(t.Identity), len(key))
	}
	b.Readable = append(b.Readable, t)
	rows, visible := &expr.Range{}, expr.Expr(unknownTest)
	if b.Open != nil {
		var err error
		rows, visible, err = b.Open(t)
		if err != nil {
			b.err = cmp.Or(b.err, err)
			return unknownTest
		}
	}
	var tests []expr.Expr
	for i, column := range t.Identity {
		var theirs expr.Expr = &expr.Column{Range: rows, Column: column, As: t.TypeOf(column)}
		if kind, typed := kindOf(key[i]); typed && kind == value.Text { // one column for the keys of several tables
			theirs = b.convert(theirs, value.Text, at)
		}
		tests = append(tests, b.compare(theirs, expr.Eq, key[i], at))
	}
	return exists(&expr.Select{From: rows, Where: expr.All(append(tests, visible)...)})
}
