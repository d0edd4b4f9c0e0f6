package postgres

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/lazy"
)

// lostError is an error after which the connection is closed.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// faults holds SQLSTATEs, and classes of them by their first two characters.
var faults = map[string]db.Fault{
	"08":    {Kind: db.Unavailable},
	"21000": {Kind: db.Incomputable},
	"22":    {Kind: db.BadValue},
	"22P05": {Kind: db.BadValue, Hint: "it holds a character that the database cannot store"},
	"23":    {Kind: db.Check},
	"23001": {Kind: db.Reference},
	"23502": {Kind: db.NotNull},
	"23503": {Kind: db.Reference},
	"23505": {Kind: db.Duplicate},
	"25006": {Kind: db.ReadOnly},
	"26000": {Kind: db.Unavailable, Hint: "its session lost a prepared statement"},
	"28":    {Kind: db.Unavailable, Hint: "it does not let this user in from here"},
	"28P01": {Kind: db.Unavailable, Hint: "it refused the user name or the password"},
	"3D000": {Kind: db.Unavailable, Hint: "the server has no database of that name"},
	"3F000": {Kind: db.Forbidden}, // no schema in which to create a table
	"40":    {Kind: db.Busy},
	"40001": {Kind: db.Busy, LostRace: true},
	"40P01": {Kind: db.Busy, LostRace: true},
	"42501": {Kind: db.Forbidden},
	"42703": {Kind: db.SchemaChanged},
	"42804": {Kind: db.SchemaChanged},
	"42883": {Kind: db.SchemaChanged},
	"428C9": {Kind: db.BadValue, Hint: "only the database sets that column"},
	"42P01": {Kind: db.SchemaChanged},
	"53":    {Kind: db.Unavailable, Hint: "the server is short of resources"},
	"53100": {Kind: db.Full},
	"53300": {Kind: db.Unavailable, Hint: "the server has no connection to spare"},
	"54000": {Kind: db.BadValue, Hint: "it is too large for the column or its index"},
	"55P03": {Kind: db.Busy},
	"57":    {Kind: db.Unavailable},
	"57014": {Kind: db.Timeout},
	"57P03": {Kind: db.Unavailable, Hint: "the server is starting or stopping"},
	"58":    {Kind: db.Unavailable, Hint: "its disk reports an error"},
	"P0":    {Kind: db.Rejected},
	"XX001": {Kind: db.Damaged},
	"XX002": {Kind: db.Damaged},
}

var (
	// keyDetail finds the columns in "Key (a, b)=(1, 2) already exists", in any language.
	keyDetail = lazy.Regexp(`(?s)\((.*?)\)=\(`)
	keyPart   = lazy.Regexp(`"(?:[^"]|"")+"|::[\w ]+|[\pL\d_$]+\(?`)
)

func (*dialect) Classify(err error) *db.Fault {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, lost := errors.AsType[lostError](err)
	switch {
	case connecting && answered && failure.Code == "42501":
		return &db.Fault{Kind: db.Unavailable, Hint: "this user may not connect to that database"}
	case connecting && answered && strings.HasPrefix(failure.Message, "unsupported startup parameter"):
		return &db.Fault{Kind: db.Unavailable, Hint: "its pooler refuses a setting in the URL; give it to the account with ALTER ROLE instead"}
	case connecting && answered:
		return &db.Fault{Kind: db.Unavailable, Hint: faultOf(failure.Code).Hint}
	case connecting:
		return &db.Fault{Kind: db.Unavailable, Hint: networkHint(err)}
	case lost:
		return &db.Fault{Kind: db.Unavailable}
	case !answered:
		return nil
	}
	fault := faultOf(failure.Code)
	switch {
	case failure.Routine == "RevalidateCachedQuery": // a column has another type than when it was prepared
		fault.Kind, fault.StalePlan = db.SchemaChanged, true
	case failure.Routine == "exec_stmt_raise" && fault.Kind != db.Busy: // a trigger may raise any code
		fault = db.Fault{Kind: db.Rejected}
	case failure.Code == "08P01" && strings.HasPrefix(failure.Routine, "pq_"): // bytes were bound to another type
		fault.Kind = db.BadValue
	case fault.Kind == db.Check:
		fault.Constraint = failure.ConstraintName
	case fault.Kind == db.Duplicate:
		fault.Columns = keyColumns(failure.Detail)
	case failure.ColumnName != "":
		fault.Columns = []string{failure.ColumnName}
	}
	return &fault
}

func faultOf(code string) db.Fault {
	if fault, ok := faults[code]; ok {
		return fault
	}
	return faults[code[:min(len(code), 2)]]
}

// keyColumns returns the columns of a unique index, which may be on expressions.
func keyColumns(detail string) (columns []string) {
	match := keyDetail().FindStringSubmatch(detail)
	if match == nil {
		return nil
	}
	for _, name := range keyPart().FindAllString(match[1], -1) {
		if name[0] == '"' {
			columns = append(columns, strings.ReplaceAll(name[1:len(name)-1], `""`, `"`))
		} else if name[0] != ':' && !strings.HasSuffix(name, "(") {
			columns = append(columns, name)
		}
	}
	return columns
}

func networkHint(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name is not known"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted"
	}
	failure, ok := errors.AsType[net.Error](err)
	if pgconn.Timeout(err) || ok && failure.Timeout() {
		return "the server did not answer in time"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return "nothing accepts connections at its address"
	}
	return ""
}
