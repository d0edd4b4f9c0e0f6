package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// An order is a row of the table, as a server returns it.
type order struct {
	ID        int         `json:"id"`
	Customer  int         `json:"customer_id"`
	Status    string      `json:"status"`
	Total     json.Number `json:"total"`
	Note      string      `json:"note"`
	Email     string      `json:"email"`
	CreatedAt string      `json:"created_at"`
}

type reply struct {
	ID     *int `json:"id"`
	Result *struct {
		Content    []struct{ Text string } `json:"content"`
		Structured json.RawMessage         `json:"structuredContent"`
		IsError    bool                    `json:"isError"`
	} `json:"result"`
}

// check wants one right reply to each question, in any order.
func (c *contender) check(asked []question, replies [][]byte) error {
	answered := make([]bool, len(asked))
	for _, text := range replies {
		var r reply
		err := json.Unmarshal(text, &r)
		switch {
		case err != nil:
		case r.ID == nil || *r.ID < 0 || *r.ID >= len(asked) || answered[*r.ID]:
			err = errors.New("it answers no open request")
		case r.Result == nil || r.Result.IsError:
			err = errors.New("the call failed")
		default:
			answered[*r.ID] = true
			err = c.checkResult(asked[*r.ID], r)
		}
		if err != nil {
			return fmt.Errorf("a wrong reply: %w: %.400s", err, text)
		}
	}
	return nil
}

func (c *contender) checkResult(q question, r reply) error {
	var texts []string
	for _, block := range r.Result.Content {
		texts = append(texts, block.Text)
	}
	structured := ""
	if p, ok := c.product.(postern); ok && p.structured {
		structured = strings.Join(texts, "")
	}
	if string(r.Result.Structured) != structured {
		return errors.New("its structured content is not what the setting asks for")
	}
	got, err := c.orders(q, texts)
	if err != nil {
		return err
	}
	want := c.expected(q)
	if len(got) != len(want) {
		return fmt.Errorf("it has %d rows, not %d", len(got), len(want))
	}
	for i, w := range want {
		if q.work == insertOne {
			w.ID = got[i].ID
		}
		if c.rival { // which sends a decimal as a float
			if g, _ := got[i].Total.Float64(); fmt.Sprintf("%.2f", g) == w.Total.String() {
				w.Total = got[i].Total
			}
		} else if w.Email != "" {
			w.Email = strings.TrimSuffix(w.Email, domain) + "***"
		}
		if got[i] != w {
			return fmt.Errorf("row %d is %v, not %v", i+1, got[i], w)
		}
	}
	return nil
}

func (c *contender) expected(q question) []order {
	first, step, count := q.key, 1, 1
	switch q.work {
	case listCustomer, joinThree:
		step, count = c.rows/perCustomer, perCustomer
	case listAfter, listUncounted:
		first, count = q.key+1, longList
	case insertOne:
		if c.rival {
			return nil
		}
		return []order{newOrder(q.key)}
	}
	list := make([]order, count)
	for i := range list {
		list[i] = storedOrder(first+i*step, c.rows)
		if q.work == joinThree {
			list[i] = order{ID: list[i].ID, Total: list[i].Total, Note: fmt.Sprint("Customer ", q.key), Status: fmt.Sprint("Region ", 1+q.key%regions)}
		}
	}
	return list
}
