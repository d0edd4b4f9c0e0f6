package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/serial"
	"github.com/postern/postern/internal/value"
)

// The kinds of event that record a person's decision on a write.
const (
	Approved EventKind = "approved"
	Rejected EventKind = "rejected"
	// Lapsed follows an approval under which the write could not be made.
	Lapsed EventKind = "approval-failed"
)

// MaxApprovals is how many of one user's writes may wait at a time.
const MaxApprovals = 20

// ErrTooManyApprovals means that the user has MaxApprovals writes waiting.
var ErrTooManyApprovals = errors.New("too many writes await approval")

// Approval is a write that waits for a person. It is deleted once it is settled or has expired.
type Approval struct {
	ID, At, ExpiresAt string
	User, Client      string
	Team              string // its id, if the call names one
	// Tool and Arguments are the call as the agent made it. Neither they nor Fingerprint are fit to show.
	Tool, Arguments, Fingerprint string
	// Origin stands for the credential that the call came under, if any. It is stored behind the fingerprint.
	Origin string
	// ApprovedBy is set from the decision until the write is known to be made.
	ApprovedBy string
	// Brief is stored behind the team. A write that an older release left waiting has none.
	Brief Brief
}

// Brief is what is known of a write without trying it again.
type Brief struct {
	// Tool is the manifest's or a built-in one, also where a compact tool stands for it. A batch has its first step's Table.
	Tool  string `json:"tool"`
	Table string `json:"table,omitempty"`
	// Approvers are the programs that whoever approves must hold.
	Approvers []string `json:"approvers,omitempty"`
	// UserID, unless "", tells whoever asked from a later user with their login.
	UserID string `json:"user_id,omitempty"`
}

// MaxReason is the most bytes in the reason for a rejection, which its event holds whole.
const MaxReason = db.MaxShortText

func (a *Approval) teamAndBrief() string {
	brief, _ := json.Marshal(a.Brief) // it is only text
	return a.Team + "\n" + string(brief)
}

func (a *Approval) splitBrief() {
	if at := strings.LastIndexByte(a.Team, '\n'); at >= 0 && json.Unmarshal([]byte(a.Team[at:]), &a.Brief) == nil {
		a.Team = a.Team[:at]
	}
	a.Brief.Tool = cmp.Or(a.Brief.Tool, a.Tool)
}

// approvalTable gives each user MaxApprovals numbered slots. So its key, with no lock, bounds a user's
// entries, and makes two copies of one call collide.
var approvalTable = &db.OwnTable{
	Name: "postern_approvals",
	Columns: []db.OwnColumn{
		{Name: "slot", Type: db.Number}, {Name: "holder"}, {Name: "id"}, {Name: "at"}, {Name: "expires_at"},
		{Name: "login", Type: db.Long}, {Name: "client"}, {Name: "team", Type: db.Long}, {Name: "tool"},
		{Name: "fingerprint"}, {Name: "approved_by"}, {Name: "arguments", Type: db.Long},
	},
	Key: "holder, slot", Indexes: []string{"id"},
}

// AddApproval stores a write and gives it an ID, unless the same one waits already. It returns the entry, and whether it is new.
func (s *Store) AddApproval(ctx context.Context, a Approval) (Approval, bool, error) {
	id := serial.New()
	a.ID, a.At = id, serial.Now()
	holder, full := db.ShortText(a.User), false
	err := s.write(ctx, func(c *db.Conn) error {
		if err := dropExpired(ctx, c); err != nil {
			return err
		}
		for {
			waiting, slots, err := approvalsWhere(ctx, c, "holder", holder)
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(waiting, func(other Approval) bool { return other.Fingerprint == a.Fingerprint }); at >= 0 {
				a, err = reassignApproval(ctx, c, waiting[at], a)
				return err
			}
			var slot int64
			for slices.Contains(slots, slot) {
				slot++
			}
			full = slot >= MaxApprovals
			if full {
				return nil
			}
			insert := db.NewSQL(c, "INSERT INTO postern_approvals (", approvalTable.ColumnList(), ") VALUES (").Bind(value.Int(slot))
			for _, text := range []string{holder, a.ID, a.At, a.ExpiresAt, a.User, db.ShortText(a.Client), a.teamAndBrief(), a.Tool, a.Fingerprint + " " + a.Origin, "", a.Arguments} {
				insert.Add(", ").BindText(text)
			}
			if _, err := c.Exec(ctx, insert.Add(")")); !db.Is(err, db.Duplicate) {
				return err
			}
		}
	})
	if full {
		return Approval{}, false, ErrTooManyApprovals
	}
	return a, err == nil && a.ID == id, err
}

// reassignApproval moves a waiting write to the credential that has asked for it again, since the first may have been revoked.
func reassignApproval(ctx context.Context, c *db.Conn, waiting, again Approval) (Approval, error) {
	if waiting.Origin == again.Origin {
		return waiting, nil
	}
	waiting.Client, waiting.Origin = again.Client, again.Origin
	update := db.NewSQL(c, "UPDATE postern_approvals SET client = ").BindText(db.ShortText(again.Client)).
		Add(", fingerprint = ").BindText(again.Fingerprint + " " + again.Origin)
	_, err := c.Exec(ctx, update.Add(" WHERE approved_by = '' AND id = ").BindText(waiting.ID))
	return waiting, err
}

// Approvals returns the writes that wait, oldest first and without their Arguments, which may be large.
func (s *Store) Approvals(ctx context.Context) (all []Approval, err error) {
	err = s.withApprovals(ctx, func(c *db.Conn) (err error) {
		all, _, err = approvalsWhere(ctx, c, "", "")
		return err
	})
	return all, err
}

// Approval returns a write that waits, or nil.
func (s *Store) Approval(ctx context.Context, id string) (found *Approval, err error) {
	err = s.withApprovals(ctx, func(c *db.Conn) error {
		all, _, err := approvalsWhere(ctx, c, "id", db.ShortText(id))
		if len(all) > 0 {
			found = &all[0]
		}
		return err
	})
	return found, err
}

// Approve notes who approved a write. It reports false if that was decided before, or has expired.
func (s *Store) Approve(ctx context.Context, id, login string) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("UPDATE postern_approvals SET approved_by = ").BindText(db.ShortText(login)).
			Add(" WHERE approved_by = '' AND expires_at > ").BindText(serial.Now()).Add(" AND id = ").BindText(id)
	})
}

// DropUndecided deletes a write that nobody has approved, and reports whether this call did.
func (s *Store) DropUndecided(ctx context.Context, id string) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("DELETE FROM postern_approvals WHERE approved_by = '' AND id = ").BindText(id)
	})
}

// DropApproved deletes a write that was approved, and reports whether this call did.
func (s *Store) DropApproved(ctx context.Context, id string) (bool, error) {
	return s.change(ctx, func(q *db.SQL) *db.SQL {
		return q.Add("DELETE FROM postern_approvals WHERE approved_by <> '' AND id = ").BindText(id)
	})
}

func (s *Store) change(ctx context.Context, statement func(*db.SQL) *db.SQL) (changed bool, err error) {
	err = s.write(ctx, func(c *db.Conn) error {
		result, err := c.Exec(ctx, statement(db.NewSQL(c)))
		changed = err == nil && result.Rows > 0
		return err
	})
	return changed, err
}

// withApprovals drops what has expired and then runs work, unless the table has yet to be created.
func (s *Store) withApprovals(ctx context.Context, work func(*db.Conn) error) error {
	return s.read(ctx, func(c *db.Conn) error {
		if catalog, err := c.Catalog(ctx, 0); err != nil || catalog.Table(approvalTable.Name) == nil {
			return err
		}
		if err := dropExpired(ctx, c); err != nil {
			return err
		}
		return work(c)
	})
}

func dropExpired(ctx context.Context, c *db.Conn) error {
	_, err := c.Exec(ctx, db.NewSQL(c, "DELETE FROM postern_approvals WHERE expires_at <= ").BindText(serial.Now()))
	return err
}

// approvalsWhere returns the entries whose column holds text, or all if column is "", and their slots.
// Only an entry that is picked by its id comes with its arguments.
func approvalsWhere(ctx context.Context, c *db.Conn, column, text string) (all []Approval, slots []int64, err error) {
	arguments := "''"
	if column == "id" {
		arguments = "arguments"
	}
	query := db.NewSQL(c, "SELECT slot, id, at, expires_at, login, client, team, tool, fingerprint, approved_by, ", arguments, " FROM postern_approvals")
	if column != "" {
		query.Add(" WHERE ", column, " = ").BindText(text)
	}
	err = c.Query(ctx, query.Add(" ORDER BY id"), func(row []value.Value) error {
		var a Approval
		for i, field := range []*string{&a.ID, &a.At, &a.ExpiresAt, &a.User, &a.Client, &a.Team, &a.Tool, &a.Fingerprint, &a.ApprovedBy, &a.Arguments} {
			*field = row[i+1].String()
		}
		a.Fingerprint, a.Origin, _ = strings.Cut(a.Fingerprint, " ")
		a.splitBrief()
		all, slots = append(all, a), append(slots, row[0].Int())
		return nil
	})
	return all, slots, err
}
