package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/gateway"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/state"
	"github.com/postern/postern/internal/value"
)

// auditFlags holds the flags of audit, and the filter that they make.
type auditFlags struct {
	filter                          gateway.HistoryFilter
	pruning                         gateway.Pruning
	row, since, until, prune        string
	limit                           int
	asJSON, asLines, perDay, dryRun bool
}

var auditFilters = []string{"change", "by", "client", "table", "row", "kind", "since", "until"}

func newAudit(s *globalFlags) *cobra.Command {
	a := &auditFlags{}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show or prune the changes, denials and audited reads",
		Long: `Audit prints the latest entries of the audit trails, oldest first. Hidden fields are left out and masks apply.
With --user it shows only what that user may see; without, every entry. To pick one user's entries, use --by.
A WHEN is an ISO date or time, in UTC unless it has an offset, or an age in s, m, h, d or w.`,
		Example: `  postern audit --by ana --since 7d
  postern audit --table customer --row 42
  postern audit --change 01k2f6w8r3q9d4m7x0ab
  postern audit --jsonl > audit.jsonl
  postern audit --prune 365d --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.filter.Operator = s.user == "" && os.Getenv("POSTERN_TOKEN") == ""
			if err := a.check(cmd); err != nil {
				return err
			}
			return s.withSession(cmd, func(running *app.App, session *gateway.Session) error {
				switch err := running.CallerProblem(session); {
				case err != nil && !a.filter.Operator:
					return err
				case a.prune != "":
					return a.runPrune(cmd, session)
				case a.perDay:
					return a.runCount(cmd, session)
				}
				return a.runList(cmd, session)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&a.filter.ID, "change", "", "list each row of the change with this `id`")
	flags.StringVar(&a.filter.User, "by", "", "only the entries of this `login`")
	flags.StringVar(&a.filter.Client, "client", "", "only those made through the client of this `name`")
	flags.StringVar(&a.filter.Table, "table", "", "only those of this `table`")
	flags.StringVar(&a.row, "row", "", "only the changes to the row of --table with this `key`: its value, or a JSON object")
	flags.StringVar(&a.filter.Kind, "kind", "", "only this `kind`, such as update, import or denied")
	flags.StringVar(&a.since, "since", "", "only those from `WHEN` on")
	flags.StringVar(&a.until, "until", "", "only those before `WHEN`; a date includes that day")
	flags.IntVar(&a.limit, "limit", 100, "the most entries to show")
	flags.BoolVar(&a.asJSON, "json", false, "print JSON")
	flags.BoolVar(&a.asLines, "jsonl", false, "stream JSON Lines, newest first: every entry, unless --limit is given")
	flags.BoolVar(&a.perDay, "per-day", false, "count the entries of each day, by default of the last 30")
	flags.StringVar(&a.prune, "prune", "", "remove every entry from before `WHEN`, such as 365d; those changes can no longer be undone")
	flags.BoolVar(&a.dryRun, "dry-run", false, "with --prune, count what would go, and remove nothing")
	return cmd
}

func (a *auditFlags) check(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	for _, name := range append([]string{"prune"}, auditFilters...) {
		if given(name) && cmd.Flag(name).Value.String() == "" {
			return usageError("--%s is empty", name)
		}
	}
	for _, name := range append([]string{"limit", "jsonl", "per-day"}, auditFilters...) {
		if given("prune") && given(name) {
			return usageError("--prune goes by age alone, so it does not take --%s", name)
		}
	}
	switch {
	case a.limit < 1:
		return usageError("--limit must be at least 1")
	case a.dryRun && a.prune == "":
		return usageError("--dry-run needs --prune")
	case a.row != "" && a.filter.Table == "":
		return usageError("--row needs --table")
	case a.asLines && (a.asJSON || a.perDay):
		return usageError("--jsonl goes with neither --json nor --per-day")
	case a.filter.ID != "" && a.perDay:
		return usageError("--change does not go with --per-day")
	case a.asLines && !given("limit"):
		a.limit = math.MaxInt
	}
	a.filter.EachRow = a.filter.ID != ""
	if strings.HasPrefix(a.row, "{") && json.Valid([]byte(a.row)) {
		a.filter.Row = []byte(a.row)
	} else if a.row != "" {
		a.filter.Row = value.AppendString(nil, a.row)
	}
	a.filter.Since, err = gateway.ParseMoment(a.since, false)
	if err != nil {
		return usageError("--since %v", err)
	}
	a.filter.Until, err = gateway.ParseMoment(a.until, true)
	if err != nil {
		return usageError("--until %v", err)
	}
	a.pruning = gateway.Pruning{DryRun: a.dryRun, Operator: a.filter.Operator}
	a.pruning.Before, err = gateway.ParseMoment(a.prune, false)
	if err != nil {
		return usageError("--prune %v", err)
	}
	return nil
}

// runList goes on past a database that fails, and reports it at the end.
func (a *auditFlags) runList(cmd *cobra.Command, session *gateway.Session) (failed error) {
	entries, f, left := []gateway.Entry{}, a.filter, a.limit
	for more := true; more; {
		f.Limit = left
		page, err := session.Audit(cmd.Context(), f)
		if !a.asLines {
			entries = append(entries, page.Entries...)
		} else if err := printJSONLines(cmd, page.Entries); err != nil {
			return err
		}
		failed, f.Cursor, left = cmp.Or(failed, err), page.Next, left-len(page.Entries)
		more = left > 0 && page.Next != ""
	}
	if left == a.limit {
		failed = cmp.Or(failed, misspeltKind(f.Kind))
		if failed != nil {
			return failed
		}
	}
	if !f.EachRow {
		slices.Reverse(entries)
	}
	switch {
	case a.asLines:
		return failed
	case a.asJSON:
		return cmp.Or(printJSON(cmd, entries), failed)
	case f.EachRow && len(entries) > 0 && entries[0].RowOp != "":
		return cmp.Or(printChange(cmd, entries, f.Cursor != ""), failed)
	}
	return cmp.Or(printEntries(cmd, entries), failed)
}

// misspeltKind explains a kind that found nothing, if it is close to one that might.
func misspeltKind(kind string) error {
	known := []string{string(state.Denied), string(state.SavedQuery), string(state.SQLQuery), string(state.ScopeBypass), string(state.ClearRead),
		string(state.Pruned), string(state.TokenIssued), string(state.TokenRevoked), string(state.ClientRevoked), string(state.ClientAllowed),
		string(state.ClientGranted), string(state.TokenReused)}
	for _, op := range gateway.Ops {
		known = append(known, string(op))
	}
	if hint := names.Hint(kind, known); kind != "" && hint != "" && !slices.Contains(known, kind) {
		return usageError("no entry is of the kind %s.%s", names.Quote(kind), hint)
	}
	return nil
}

func (a *auditFlags) runCount(cmd *cobra.Command, session *gateway.Session) error {
	days, err := session.CountByDay(cmd.Context(), a.filter)
	if err != nil {
		return err
	} else if a.asJSON {
		return printJSON(cmd, days)
	}
	rows := [][]string{{"DAY", "ENTRIES"}}
	for _, d := range days {
		count := strconv.Itoa(d.Entries)
		if d.Partial {
			count += " or more"
		}
		rows = append(rows, []string{d.Day, count})
	}
	return printTable(cmd, rows)
}

func (a *auditFlags) runPrune(cmd *cobra.Command, session *gateway.Session) error {
	pruned, err := session.Prune(cmd.Context(), a.pruning)
	switch {
	case err != nil && (a.dryRun || pruned.Changes+pruned.Events == 0):
	case a.asJSON:
		return cmp.Or(err, printJSON(cmd, pruned))
	case a.dryRun:
		printLines(cmd.OutOrStdout(), "Would remove "+pruned.String())
	default:
		printLines(cmd.OutOrStdout(), "Removed "+pruned.String())
	}
	return err
}

func printJSONLines(cmd *cobra.Command, entries []gateway.Entry) error {
	var raw, safe bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	printLines(&safe, raw.String())
	_, err := safe.WriteTo(cmd.OutOrStdout())
	return err
}

func printEntries(cmd *cobra.Command, entries []gateway.Entry) error {
	if len(entries) == 0 {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "No entries.")
		return err
	}
	rows := [][]string{{"ID", "TIME", "KIND", "USER", "CLIENT", "TOOL", "TABLE", "DETAIL"}}
	for _, e := range entries {
		detail := []string{string(e.RowOp), string(e.Key), valuesOf(e), e.Reason, e.Detail}
		if e.Rows > 0 {
			detail = append(detail, "rows: "+strconv.Itoa(e.Rows))
		}
		if e.Undoes != "" {
			detail = append(detail, "undoes "+e.Undoes)
		}
		if e.UndoneBy != "" {
			detail = append(detail, "undone by "+e.UndoneBy)
		}
		detail = slices.DeleteFunc(detail, func(part string) bool { return part == "" })
		rows = append(rows, []string{e.ID, e.At, e.Kind, cmp.Or(e.User, "-"), e.Client, e.Tool, cmp.Or(strings.Join(e.Tables, ","), e.Table, "-"), strings.Join(detail, " ")})
	}
	return printTable(cmd, rows)
}

// printChange says once what the rows of a change have in common, and then gives each a line.
func printChange(cmd *cobra.Command, entries []gateway.Entry, more bool) error {
	whole := entries[0]
	whole.Table, whole.RowOp, whole.Key, whole.Before, whole.After = "", "", nil, nil, nil
	rows := [][]string{{"TABLE", "ROW", "OP", "VALUES"}}
	for _, e := range entries {
		rows = append(rows, []string{e.Table, cmp.Or(string(e.Key), "-"), string(e.RowOp), valuesOf(e)})
		if !slices.Contains(whole.Tables, e.Table) {
			whole.Tables = append(whole.Tables, e.Table)
		}
	}
	if err := printEntries(cmd, []gateway.Entry{whole}); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout())
	err := printTable(cmd, rows)
	if more {
		fmt.Fprintln(cmd.OutOrStdout(), "For the rest, raise --limit.")
	}
	return err
}

func valuesOf(e gateway.Entry) string {
	if e.Before != nil && e.After != nil {
		return string(e.Before) + " → " + string(e.After)
	}
	return string(e.Before) + string(e.After)
}
