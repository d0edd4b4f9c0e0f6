package dsn

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// The keys of this file's tables are names as squash leaves them.

// commonNames are the options that say where a database is and whose, on either server.
var commonNames = map[string]string{
	"host": "host", "server": "host", "port": "port", "dbname": "dbname", "database": "dbname",
	"user": "user", "username": "user", "userid": "user", "uid": "user", "password": "password", "passwd": "password", "pwd": "password",
}

// clientOptions tune an application's own pool or driver. They ask nothing of the server, and nothing for security,
// so they are left out.
var clientOptions = strings.Fields(`
	pgbouncer connectionlimit pooltimeout sockettimeout statementcachesize maxconnectionlifetime maxidleconnectionlifetime supa uselibpqcompat
	pool poolsize maxconnections minconnections checkouttimeout reapingfrequency idletimeout reconnect encoding preparedstatements advisorylocks timeout
	connmaxage connhealthchecks atomicrequests serverversion charset collation preparedstatementcachesize asyncfallback
	poolmaxconns poolminconns poolmaxconnlifetime poolmaxconnidletime poolhealthcheckperiod binaryparameters xmigrationstable
	keepalives keepalivesidle keepalivesinterval keepalivescount keepalive tcpkeepalive fallbackapplicationname
	preparethreshold rewritebatchedinserts stringtype logintimeout defaultrowfetchsize assumeminserverversion preferquerymode autosave
	pooling minpoolsize maxpoolsize minimumpoolsize maximumpoolsize commandtimeout includeerrordetail persistsecurityinfo`)

// mysqlClientOptions are more of them. On PostgreSQL some of these names would be settings.
var mysqlClientOptions = strings.Fields(`
	parsetime loc connecttimeout connectiontimeout readtimeout writetimeout interpolateparams multistatements multiplestatements clientfoundrows
	maxallowedpacket checkconnliveness columnswithalias timetruncate compress strict sqlmode autocommit binaryprefix localinfile
	useunicode characterencoding charactersetresults connectioncollation autoreconnect servertimezone connectiontimezone uselegacydatetimecode
	usejdbccomplianttimezoneshift zerodatetimebehavior rewritebatchedstatements allowmultiqueries createdatabaseifnotexist cacheprepstmts
	useserverprepstmts prepstmtcachesize prepstmtcachesqllimit tinyint1isbit nullcatalogmeanscurrent
	supportbignumbers bignumberstrings datestrings decimalnumbers waitforconnections queuelimit allowuservariables convertzerodatetime`)

var errUnsupported = errors.New("is not supported")

// securityName matches an option that asks for protection. If it is unknown, it must not pass as a setting of the
// session, which a pooler may drop.
var securityName = lazy.Regexp(`^[^.]*(ssl|tls|gss|cert|encrypt|peer|keystore|truststore)[^.]*$`)

// libpqNames gives libpq's name for other drivers' options, and lists those of its own that securityName matches.
var libpqNames = map[string]string{
	"currentschema": "search_path", "searchpath": "search_path", "schemasearchpath": "search_path",
	"applicationname": "application_name", "connecttimeout": "connect_timeout", "channelbinding": "channel_binding", "requireauth": "require_auth",
	"targetsessionattrs": "target_session_attrs", "clientencoding": "client_encoding",
	"sslpassword": "sslpassword", "sslsni": "sslsni", "sslnegotiation": "sslnegotiation", "sslcertmode": "sslcertmode",
}

// serverTypes gives target_session_attrs for JDBC's targetServerType.
var serverTypes = map[string]string{
	"any": "any", "primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby", "prefersecondary": "prefer-standby",
}

func (s *Server) takePostgres(key string, o option) error {
	switch word := strings.ToLower(o.value); {
	case libpqNames[key] == "channel_binding":
		s.Options["channel_binding"] = word
	case libpqNames[key] != "":
		s.Options[libpqNames[key]] = o.value
	case key == "schema": // Prisma's, which is one name in its exact letter case
		s.Options["search_path"] = `"` + strings.ReplaceAll(cmp.Or(o.value, "public"), `"`, `""`) + `"`
	case key == "hostaddr" && s.Hosts+s.Options["host"] == "":
		s.Options["host"] = o.value
	case key == "readonly" && isOn(word):
		s.Options["default_transaction_read_only"] = "on"
	case key == "targetservertype" && serverTypes[word] != "":
		s.Options["target_session_attrs"] = serverTypes[word]
	case key == "gssencmode" && (word == "disable" || word == "prefer"), (key == "readonly" || key == "sslcompression") && isOff(word):
	case key == "hostaddr", securityName().MatchString(key):
		return errUnsupported
	default:
		s.Options[o.name] = o.value
	}
	return nil
}

const cleartextOption = "cleartext_password"

// mysqlOptions gives Postern's name for each option of a MySQL connection, but for those of TLS.
var mysqlOptions = map[string]string{
	"socket": "socket", "unixsocket": "socket", "socketpath": "socket", "localsocket": "socket",
	"timezone": "time_zone", "cleartextpassword": cleartextOption, "allowcleartextpasswords": cleartextOption,
}

// mysqlDefaults are switches that may be given with the value that Postern's driver has anyway.
var mysqlDefaults = map[string]bool{
	"allowpublickeyretrieval": true, "allownativepasswords": true,
	"allowoldpasswords": false, "allowallfiles": false, "allowloadlocalinfile": false, "allowfallbacktoplaintext": false,
	"allowcleartextpasswords": false, "cleartextpassword": false,
}

func (s *Server) takeMySQL(key, text string) error {
	usual, isSwitch := mysqlDefaults[key]
	switch name := mysqlOptions[key]; {
	case slices.Contains(mysqlClientOptions, key), isSwitch && (usual && isOn(text) || !usual && isOff(text)):
	case name == "time_zone":
		s.Options[name] = strings.Trim(text, `'"`)
		switch strings.ToLower(s.Options[name]) {
		case "z", "utc": // a server need not know any zone by its name
			s.Options[name] = "+00:00"
		case "", "local", "auto":
			delete(s.Options, name)
		}
	case name == "socket":
		s.Options[name] = strings.TrimSuffix(strings.TrimPrefix(text, "("), ")")
	case name == cleartextOption && isOn(text):
		s.Options[name] = "true"
	default:
		return errors.New("is not supported; the options are tls, tls_ca, tls_cert, tls_key, socket, time_zone and " + cleartextOption)
	}
	return nil
}

func (s *Server) checkMySQL() error {
	mode := s.Options["tls"]
	switch {
	case s.Database == "":
		return errors.New("it names no database; write mysql://user:password@host:3306/database")
	case strings.ContainsAny(s.Hosts, ",%") || s.Options["host"]+s.Options["port"] != "":
		return errors.New("it must name one host, and its port as a number")
	case s.Options[cleartextOption] != "" && s.Options["socket"] == "" && (mode == "" || mode == "false" || mode == "preferred"):
		return errors.New("a password in clear text needs a socket, or TLS that is required, as with tls=true")
	}
	return nil
}

func isOn(text string) bool {
	return slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(text))
}
func isOff(text string) bool {
	return slices.Contains([]string{"false", "0", "no", "off"}, strings.ToLower(text))
}
