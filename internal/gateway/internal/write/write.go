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
	"github.com/postern/postern/internal/gateway/internal/query"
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
	// With returns the request with a further argument, which an earlier step of a batch supplies.
	With(*scope.View, scope.Arg) (Request, error)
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
	Apply(*Tx) (*journal.Change, error)
}

func changeOf(op journal.Op, v *scope.View, rows ...*journal.Row) *journal.Change {
	return &journal.Change{Op: op, View: v, Rows: rows}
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
	Key []scope.Arg
	Edits
	// IfUnchanged holds the values that an update's row must still have.
	IfUnchanged []scope.Arg
}

// Edits say what a row's fields become.
type Edits struct {
	Values []scope.Arg
	Clear  []string
	// Increment holds amounts to add, and Merge patches for JSON fields.
	Increment, Merge []scope.Arg
	// Others are the names of the tool's other arguments, in case a field's name is a misspelling of one.
	Others []string
}

// lists returns the edits for a Digest.
func (e Edits) lists() [][]scope.Arg {
	var cleared []scope.Arg
	for _, name := range slices.Sorted(slices.Values(e.Clear)) {
		cleared = append(cleared, scope.Arg{Name: name})
	}
	if len(e.Increment)+len(e.Merge) == 0 { // the digests in journals have only these two
		return [][]scope.Arg{e.Values, cleared}
	}
	return [][]scope.Arg{e.Values, cleared, e.Increment, e.Merge}
}

// Digest is Request's.
func (r OneRow) Digest(team *policy.Team) string {
	lists := append([][]scope.Arg{r.Key}, r.lists()...)
	if len(r.IfUnchanged) > 0 {
		lists = append(lists, whole(r.IfUnchanged))
	}
	return Digest(team, lists...)
}

// whole returns a part of a request as one list for a Digest, in which null counts.
func whole[Part []scope.Arg | query.Criteria | *int](part Part) []scope.Arg {
	text, _ := json.Marshal([]Part{part}) // it came from JSON
	return []scope.Arg{{Raw: text}}
}
