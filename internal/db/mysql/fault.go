package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/lazy"
)

// faults holds the error numbers of both servers.
var faults = func() map[uint16]db.FaultKind {
	kinds := map[uint16]db.FaultKind{}
	for kind, numbers := range map[db.FaultKind][]uint16{
		db.Duplicate:    {1022, 1062, 1169, 1586, 1859},
		db.Reference:    {1216, 1217, 1451, 1452, 1761, 1762},
		db.NotNull:      {1048, 1263, 1364},
		db.Check:        {3819, 4025},
		db.Incomputable: {1242},
		// Out of range, too long, not of the type, not in the character set, or in no partition.
		db.BadValue:      {1118, 1264, 1265, 1267, 1270, 1271, 1292, 1300, 1365, 1366, 1367, 1406, 1411, 1416, 1525, 1526, 1690, 3140, 3157, 3854, 3988},
		db.Rejected:      {1369, 1442, 1643, 1644},
		db.Busy:          {1020, 1205, 1213, 1412, 1461, 1615, 1637, 3572},
		db.ReadOnly:      {1036, 1223, 1290, 1792, 1836, 1874},
		db.Forbidden:     {1044, 1142, 1143, 1227, 1370, 1449},
		db.Full:          {1021, 1114},
		db.Damaged:       {1034, 1194, 1195, 1712, 1877},
		db.SchemaChanged: {1049, 1054, 1109, 1146, 1356, 1932},
		db.Timeout:       {1969, 3024},
		db.Unavailable:   {1047, 1053, 1152, 1153, 1158, 1159, 1160, 1161, 1298, 1317, 1665, 1820, 1927, 4031},
	} {
		for _, number := range numbers {
			kinds[number] = kind
		}
	}
	return kinds
}()

var hints = map[uint16]string{
	1040: "the server has too many connections",
	1044: "the account may not use that database, or it does not exist",
	1045: "the server refused the user name or password",
	1049: "the server has no database of that name",
	1129: "the server has blocked this host",
	1130: "the server takes no connections from this host",
	1153: "the statement is larger than the server's max_allowed_packet",
	1203: "the account has too many connections",
	1226: "the account has reached one of its limits",
	1298: unknownZone,
	1317: "someone stopped the statement on the server",
	1665: "the server has binlog_format=STATEMENT, and writes need MIXED or ROW",
	1698: "the server refused the user name or password",
	1820: "the account's password has expired",
	1862: "the account's password has expired",
	3118: "the account is locked",
	3159: "the server requires TLS",
	4151: "the account is locked",
}

// These are anchored on the server's own words, since a message may quote a value before them.
var (
	nullColumn    = lazy.Regexp(`^(?:Column|Field) '(.*)' (?:cannot be null|doesn't have a default value)$`)
	valueColumn   = lazy.Regexp("(?s)^.* for column (?:'(.*)'|`.*`\\.`(.*)`) at row \\d+$")
	checkName     = lazy.Regexp("^(?:Check constraint '(.*)' is violated|CONSTRAINT `(.*)` failed for `.*`\\.`(.*)`)")
	generatedName = lazy.Regexp(`^(CONSTRAINT|.*_chk)_\d+$`)
	keyName       = lazy.Regexp(`(?s)^.* for key '(.*)'$`)
	targetTable   = lazy.Regexp("^(?:INSERT INTO|UPDATE) `((?:[^`]|``)+)`")
)

func (*dialect) Classify(err error) *db.Fault {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return networkFault(err)
	}
	fault := &db.Fault{Kind: faults[failure.Number], Hint: hints[failure.Number]}
	if string(failure.SQLState[:2]) == "45" { // SIGNAL, which may choose any number
		return &db.Fault{Kind: db.Rejected}
	}
	switch fault.Kind {
	case db.Unknown:
		if failure.Number == 1105 && strings.Contains(failure.Message, "max_allowed_packet") { // and that prepared statement fails from then on
			return &db.Fault{Kind: db.Unavailable, Hint: hints[1153]}
		}
		return nil
	case db.Busy: // the row or the table has changed since the transaction began, or a deadlock
		fault.LostRace = failure.Number == 1020 || failure.Number == 1412 || failure.Number == 1213
	case db.NotNull:
		if match := nullColumn().FindStringSubmatch(failure.Message); match != nil {
			fault.Columns = match[1:]
		}
	case db.BadValue:
		if match := valueColumn().FindStringSubmatch(failure.Message); match != nil {
			fault.Columns = []string{match[1] + match[2]}
		}
	case db.Check:
		match := checkName().FindStringSubmatch(failure.Message)
		if match == nil {
			break
		}
		// MariaDB names a column's own check after its table and column.
		if column, ok := strings.CutPrefix(match[2], match[3]+"."); ok {
			fault.Columns = []string{column}
		} else {
			fault.Constraint = match[1] + match[2]
		}
	default:
	}
	return fault
}

func networkFault(err error) *db.Fault {
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, mysql.ErrPktTooLarge):
		return &db.Fault{Kind: db.Unavailable, Hint: hints[1153]}
	case network, errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, driver.ErrBadConn),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, mysql.ErrPktSync),
		err.Error() == "bad connection": // the driver does not export the error of a failed first write
		return &db.Fault{Kind: db.Unavailable, Hint: "the connection was lost"}
	}
	return nil
}

// connectHint says why no connection was made, without naming a host or an account.
func connectHint(err error) string {
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return hints[failure.Number]
	}
	_, unknownHost := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case unknownHost:
		return "its host name is not known"
	case untrusted:
		return "its TLS certificate is not trusted"
	case errors.Is(err, mysql.ErrNoTLS):
		return "the server does not offer TLS"
	case errors.Is(err, context.DeadlineExceeded), network != nil && network.Timeout():
		return "the server did not answer in time"
	case network != nil && network.Op == "dial":
		return "the connection was refused, so the server may be down"
	}
	return ""
}

// constraintColumns holds the columns of constraints, which the server's errors give only by name.
type constraintColumns struct {
	unique map[[2]string][]string // by table and index
	checks map[[2]string][]string // those that the server named, by table ("" on MySQL) and name
}

// nameColumns gives a broken constraint its columns. For a duplicate it drops the server's message,
// which quotes the other row's value.
func (d *dialect) nameColumns(err error, s *db.SQL) error {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	known := cmp.Or(d.constraints.Load(), &constraintColumns{})
	switch fault := d.Classify(err); {
	case fault == nil:
	case fault.Kind == db.Duplicate:
		key, target := keyName().FindStringSubmatch(failure.Message), targetTable().FindStringSubmatch(s.String())
		if key != nil && target != nil {
			table := strings.ReplaceAll(target[1], "``", "`")
			fault.Columns = known.unique[[2]string{table, strings.TrimPrefix(key[1], table+".")}]
		}
		fault.Cause = errors.New("duplicate entry for a unique key")
		return fault
	case fault.Kind == db.Check && generatedName().MatchString(fault.Constraint):
		table := checkName().FindStringSubmatch(failure.Message)[3]
		return &db.Fault{Kind: db.Check, Columns: known.checks[[2]string{table, fault.Constraint}], Cause: err}
	}
	return err
}
