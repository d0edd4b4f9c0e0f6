package db

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern/postern/internal/lazy"
)

// lostError is an error after which the connection is closed.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// pgFaults holds SQLSTATEs, and classes of them by their first two characters.
var pgFaults = map[string]Fault{
	"08":    {Kind: Unavailable},
	"22":    {Kind: BadValue},
	"22P05": {Kind: BadValue, Hint: "it holds a character that the database cannot store"},
	"23":    {Kind: Check},
	"23001": {Kind: Reference},
	"23502": {Kind: NotNull},
	"23503": {Kind: Reference},
	"23505": {Kind: Duplicate},
	"25006": {Kind: ReadOnly},
	"26000": {Kind: Unavailable, Hint: "its session lost a prepared statement"},
	"28":    {Kind: Unavailable, Hint: "it does not let this user in from here"},
	"28P01": {Kind: Unavailable, Hint: "it refused the user name or the password"},
	"3D000": {Kind: Unavailable, Hint: "the server has no database of that name"},
	"3F000": {Kind: Forbidden}, // no schema in which to create a table
	"40":    {Kind: Busy},
	"42501": {Kind: Forbidden},
	"42703": {Kind: SchemaChanged},
	"42804": {Kind: SchemaChanged},
	"42883": {Kind: SchemaChanged},
	"428C9": {Kind: BadValue, Hint: "only the database sets that column"},
	"42P01": {Kind: SchemaChanged},
	"53":    {Kind: Unavailable, Hint: "the server is short of resources"},
	"53100": {Kind: Full},
	"53300": {Kind: Unavailable, Hint: "the server has no connection to spare"},
	"54000": {Kind: BadValue, Hint: "it is too large for the column or its index"},
	"55P03": {Kind: Busy},
	"57":    {Kind: Unavailable},
	"57014": {Kind: Timeout},
	"57P03": {Kind: Unavailable, Hint: "the server is starting or stopping"},
	"58":    {Kind: Unavailable, Hint: "its disk reports an error"},
	"P0":    {Kind: Rejected},
	"XX001": {Kind: Damaged},
	"XX002": {Kind: Damaged},
}

var (
	// pgKeyDetail finds the columns in "Key (a, b)=(1, 2) already exists", in any language.
	pgKeyDetail = lazy.Regexp(`(?s)\((.*?)\)=\(`)
	pgName      = lazy.Regexp(`"(?:[^"]|"")+"|::[\w ]+|[\pL\d_$]+\(?`)
)

func (*postgresDialect) classify(err error) *Fault {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, lost := errors.AsType[lostError](err)
	switch {
	case connecting && answered && failure.Code == "42501":
		return &Fault{Kind: Unavailable, Hint: "this user may not connect to that database"}
	case connecting && answered && strings.HasPrefix(failure.Message, "unsupported startup parameter"):
		return &Fault{Kind: Unavailable, Hint: "its pooler refuses a setting in the URL; give it to the account with ALTER ROLE instead"}
	case connecting && answered:
		return &Fault{Kind: Unavailable, Hint: pgFault(failure.Code).Hint}
	case connecting:
		return &Fault{Kind: Unavailable, Hint: pgNetworkHint(err)}
	case lost:
		return &Fault{Kind: Unavailable}
	case !answered:
		return nil
	}
	fault := pgFault(failure.Code)
	switch {
	case failure.Routine == "RevalidateCachedQuery": // a column has another type than when it was prepared
		fault.Kind = SchemaChanged
	case failure.Routine == "exec_stmt_raise" && fault.Kind != Busy: // a trigger may raise any code
		fault = Fault{Kind: Rejected}
	case failure.Code == "08P01" && strings.HasPrefix(failure.Routine, "pq_"): // bytes were bound to another type
		fault.Kind = BadValue
	case fault.Kind == Check:
		fault.Constraint = failure.ConstraintName
	case fault.Kind == Duplicate:
		fault.Columns = pgKeyColumns(failure.Detail)
	case failure.ColumnName != "":
		fault.Columns = []string{failure.ColumnName}
	}
	return &fault
}

func pgFault(code string) Fault {
	if fault, ok := pgFaults[code]; ok {
		return fault
	}
	return pgFaults[code[:min(len(code), 2)]]
}

// pgKeyColumns returns the columns of a unique index, which may be on expressions.
func pgKeyColumns(detail string) (columns []string) {
	match := pgKeyDetail().FindStringSubmatch(detail)
	if match == nil {
		return nil
	}
	for _, name := range pgName().FindAllString(match[1], -1) {
		if name[0] == '"' {
			columns = append(columns, strings.ReplaceAll(name[1:len(name)-1], `""`, `"`))
		} else if name[0] != ':' && !strings.HasSuffix(name, "(") {
			columns = append(columns, name)
		}
	}
	return columns
}

func pgNetworkHint(err error) string {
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
