package console

import "github.com/postern/postern/internal/gateway"

const rowsShown = 25

// changePage is one change, with a page of its rows.
type changePage struct {
	Entry       *entry // nil if the person may not see it
	Rows        []entry
	Back        string
	First, Next string // links, or ""
}

func (*changePage) place() place { return place{"change", "A change", "activity"} }

func showChange(v *request) (page, error) {
	p := &changePage{Back: v.activityLink()}
	id := v.input.Get("id")
	var err error
	p.Entry, err = v.change(id)
	if p.Entry == nil {
		return p, err
	}
	f := gateway.HistoryFilter{ID: id, EachRow: true, Excerpts: true, Limit: rowsShown, Cursor: v.input.Get("cursor")}
	if f.Cursor != "" {
		p.First = v.linkWith("cursor", "")
	}
	rows, err := v.session.Changes(v.ctx, f)
	for _, row := range rows.Entries {
		e := v.entryOf(row)
		if row.RowOp != "" {
			e.Look = kindOf(string(row.RowOp))
		}
		p.Rows = append(p.Rows, e)
	}
	if rows.Next != "" {
		p.Next = v.linkWith("cursor", rows.Next)
	}
	return p, err
}

// change returns the entry of a change, or nil if the person may not see one with that id.
func (v *request) change(id string) (*entry, error) {
	if id == "" {
		return nil, nil
	}
	found, err := v.session.Changes(v.ctx, gateway.HistoryFilter{ID: id, Excerpts: true})
	if len(found.Entries) == 0 {
		return nil, err
	}
	return new(v.entryOf(found.Entries[0])), nil
}
