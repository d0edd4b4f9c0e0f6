// Package write plans and makes changes to rows. A request's arguments become a Plan with no database. Applying it
// locks what it touches, asks what only the rows can answer, and reads back what the database did.
package write

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/journal"
	"github.com/postern/postern/internal/gateway/internal/lineage"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/value"
)

// Request is the decoded arguments of a tool that writes.
type Request interface {
	Controls() Control
	// Digest is the same for requests that ask the same. team is nil unless the call names one.
	Digest(team *policy.Team) string
	Plan(*scope.View) (Plan, error)
}

// Control is the arguments that every write takes.
type Control struct {
	Confirm, DryRun bool
	IdempotencyKey  string
}

// Controls returns c.
func (c Control) Controls() Control { return c }

// Plan is a write that is ready to be made.
type Plan interface {
	// Statements returns those that find and change its rows, without the checks around them. A key that an earlier
	// statement would find stands as 0.
	Statements() []expr.Statement
	// Apply makes the change, in a transaction that the caller ends.
	Apply(*Tx) (*Change, error)
}

// Change is all that one write did, with what its result tells besides.
type Change struct {
	journal.Change
	duplicates duplicates
}

func changeOf(op journal.Op, rows ...*journal.Row) *Change {
	return &Change{Change: journal.Change{Op: op, Rows: rows}}
}

// Tx is a call inside a transaction.
type Tx struct {
	*lineage.Judge
	// Explain puts a database's error into words.
	Explain func(error) error

	visible map[reference]bool // the parents that the caller is known to see
}

// Digest returns a hash of lists of arguments, and of the team. A value counts the same with or without
// quotes and spaces, and one that is null counts as absent, as they do in the write.
func Digest(team *policy.Team, lists ...[]scope.Arg) string {
	sum := sha256.New()
	var text []byte
	if team != nil {
		sum.Write(value.AppendString(nil, team.ID))
	}
	for _, args := range lists {
		text = append(text[:0], '\n')
		for _, arg := range args {
			if string(arg.Raw) == "null" {
				continue
			}
			var compact bytes.Buffer
			_ = json.Compact(&compact, arg.Raw) // it is valid JSON, or empty
			text = value.AppendString(value.AppendString(text, arg.Name), value.Literal(compact.Bytes()))
		}
		sum.Write(text)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// OneRow is what an agent asks of a create, update or delete tool.
type OneRow struct {
	Control
	Key, Values []scope.Arg
	Clear       []string
	// Others are the names of the tool's other arguments, in case a field's name is a misspelling of one.
	Others []string
}

// Digest is Request's.
func (r OneRow) Digest(team *policy.Team) string {
	var cleared []scope.Arg
	for _, name := range slices.Sorted(slices.Values(r.Clear)) {
		cleared = append(cleared, scope.Arg{Name: name})
	}
	return Digest(team, r.Key, r.Values, cleared)
}
