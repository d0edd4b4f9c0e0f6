package dsn

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// written is a DSN whose notation is known.
type written struct {
	engine string // "" if it has none
	scheme string // in lower case, without the driver's name
	jdbc   bool
	body   string // what follows the scheme and its colon
	// read takes a server's DSN apart. Its host, account and database are options too, and come first.
	read func(written) ([]option, bool)
}

// An option is a name and its value, decoded.
type option struct{ name, value string }

var (
	// wrapper is what is copied with a DSN from an .env file, or from a host's page.
	wrapper   = lazy.Regexp(`^(?:(?:export\s+)?[A-Z][A-Z0-9]*_[A-Z0-9_]*(?:URL|URI|DSN|DB)\s*=\s*|psql\s+(?:-d\s+)?(["']|postgres))`)
	scheme    = lazy.Regexp(`(?is)^(jdbc:|r2dbc:)?([a-z][a-z0-9-]+)(\+\w+)?:(.*)$`)
	goForm    = lazy.Regexp(`(?s)^(?:([^:/]*)(?::(.*))?@)?(?:(tcp[46]?|unix|)\(([^()]*)\)|tcp|)/([^/?@]*)(?:\?(.*))?$`)
	goMark    = lazy.Regexp(`(?s)^(tcp|unix)\(|^[^:/\\]*(:.*)?@(\w*\(.*\)|tcp|)/`)
	keyword   = lazy.Regexp(`(?s)^\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*|$))`)
	libpqMark = lazy.Regexp(`(?s)^(\w+\s*=.*\s)?(host|hostaddr|dbname|service)\s*=`)
	escaped   = lazy.Regexp(`(?s)\\(.)`)
	pair      = lazy.Regexp(`(?s)^[\s;]*([A-Za-z][\w ]*?)\s*=\s*(?:"((?:[^"]|"")*)"|'([^']*)'|([^;]*?))\s*(?:;[\s;]*|$)`)
	pairsMark = lazy.Regexp(`(?i)^[a-z][\w ]*=[^;=]*;|^(data ?source|filename)\s*=`)
)

// unwrap drops the spaces, the quotes and the variable's name that were pasted around a DSN.
func unwrap(text string) string {
	text = wrapper().ReplaceAllString(strings.TrimSpace(text), "$1")
	for _, quotes := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"`", "`"}, {"“", "”"}} {
		inner, opens := strings.CutPrefix(text, quotes[0])
		if inner, closes := strings.CutSuffix(inner, quotes[1]); opens && closes {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

func recognize(text string) written {
	if filepath.IsAbs(text) && !strings.Contains(text, "://") {
		return written{engine: SQLite, body: strings.TrimSpace(text)}
	}
	text = unwrap(text)
	if match := scheme().FindStringSubmatch(text); match != nil {
		w := written{scheme: strings.ToLower(match[2]), jdbc: match[1] != "", body: match[4], read: readURL}
		w.engine = schemes[w.scheme]
		rest, isURL := strings.CutPrefix(w.body, "//")
		switch {
		case w.engine == "" && (isURL || w.jdbc), strings.Contains(match[3], "cipher"):
			return written{}
		case !isURL && !w.jdbc && w.scheme != "file" && goMark().MatchString(text): // the scheme is a user's name
		case w.engine == SQLite:
			return w
		case w.engine == MySQL && isURL && goMark().MatchString(rest) && strings.Contains(rest, ")/"): // golang-migrate's
			w.body, w.read = rest, readGo
			return w
		case isURL:
			return w
		case w.engine == Postgres && w.jdbc: // a database on this machine
			w.body = "//localhost/" + strings.TrimPrefix(w.body, "/")
			return w
		case w.jdbc:
			return written{}
		case w.engine != "" && strings.Contains(w.body, "dbname="): // PDO's
			w.read = readPairs
			return w
		}
	}
	switch w := (written{body: text}); {
	case pairsMark().MatchString(text):
		return w.byItsKeys()
	case libpqMark().MatchString(text):
		return written{engine: Postgres, body: text, read: readKeywords}
	case goMark().MatchString(text):
		return written{engine: MySQL, body: text, read: readGo}
	case text == "" || LooksLikeServer(text):
		return written{}
	}
	return written{engine: SQLite, body: text}
}

// byItsKeys tells the engine of a .NET connection string. SQL Server's are much alike, and get none.
func (w written) byItsKeys() written {
	options, _ := readPairs(w)
	find := func(names ...string) string {
		if at := slices.IndexFunc(options, func(o option) bool { return slices.Contains(names, squash(o.name)) }); at >= 0 {
			return options[at].value
		}
		return ""
	}
	w.read = readPairs
	switch port, file := find("port"), find("datasource", "filename"); {
	case port == "3306", port != "5432" && find("uid") != "" && find("server", "host") != "":
		w.engine = MySQL
	case port == "5432", find("host") != "":
		w.engine = Postgres
	case file != "" && find("database", "initialcatalog", "userid", "password") == "":
		w.engine, w.body = SQLite, file+"?"
		for _, o := range options {
			if o.value != file {
				w.body += squash(o.name) + "=" + url.QueryEscape(strings.ToLower(o.value)) + "&"
			}
		}
	}
	return w
}

// squash returns an option's name without the differences that are only a driver's habit.
func squash(name string) string { return separators.Replace(strings.ToLower(name)) }

var (
	separators = strings.NewReplacer("_", "", "-", "", " ", "")
	hostList   = lazy.Regexp(`^(?:(?:\[[\w:.%]+\]|[\pL\pN_.%~-]*)(?::\d*)?(?:,|$))+$`)
)

// readURL does not use net/url, which refuses a list of hosts, a socket's folder as the host, and many a password
// that the drivers take. It fails if a /, ? or # may have cut a password short, whose rest would show in messages.
func readURL(w written) ([]option, bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(w.body, "//"), "?")
	authority, database, hasPath := strings.Cut(address, "/")
	at := strings.LastIndexByte(authority, '@')
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	hosts := authority[at+1:]
	if strings.Contains(address, "#") || strings.Contains(database, "@") || !hostList().MatchString(hosts) {
		return nil, false
	}
	options := []option{{hostsKey, hosts}}
	for _, o := range []option{{"user", user}, {"password", password}, {"dbname", database}} {
		plain, err := url.PathUnescape(o.value)
		if err != nil {
			return nil, false
		}
		options = append(options, option{o.name, plain})
	}
	for part := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(part, "=")
		_, after, spilled := strings.Cut(part, "@")
		isAccount := slices.Contains([]string{"user", "password"}, commonNames[squash(name)])
		if spilled && !isAccount && (!hasPath || strings.Contains(name, "@") || strings.ContainsAny(after, "/:")) {
			return nil, false
		}
	}
	more, ok := w.readQuery(query)
	return append(options, more...), ok
}

func (w written) readQuery(query string) (options []option, ok bool) {
	for part := range strings.SplitSeq(query, "&") {
		if part == "" {
			continue
		}
		name, text, found := strings.Cut(part, "=")
		name, errName := url.PathUnescape(name)
		// A plus is itself to libpq, and a space to most others, but never in an offset or a password.
		if key := squash(name); !strings.Contains(key, "timezone") && (w.engine == MySQL && key != "password" || w.jdbc && w.engine == Postgres || key == "options") {
			text = strings.ReplaceAll(text, "+", " ")
		}
		text, err := url.PathUnescape(text)
		if !found || name == "" || errName != nil || err != nil {
			return nil, false
		}
		options = append(options, option{name, text})
	}
	return options, true
}

// readGo reads user:password@tcp(host:port)/database, in which nothing before the database is encoded.
func readGo(w written) ([]option, bool) {
	match := goForm().FindStringSubmatch(w.body)
	if match == nil {
		return nil, false
	}
	options := []option{{"user", match[1]}, {"password", match[2]}, {"dbname", match[5]}}
	for i := range options {
		if plain, err := url.PathUnescape(options[i].value); err == nil && (w.scheme != "" || options[i].name == "dbname") {
			options[i].value = plain
		}
	}
	switch {
	case match[3] == "unix":
		options = append(options, option{"socket", cmp.Or(match[4], "/tmp/mysql.sock")})
	case hostList().MatchString(match[4]):
		options = append(options, option{hostsKey, match[4]})
	default:
		return nil, false
	}
	more, ok := w.readQuery(match[6])
	return append(options, more...), ok
}

// readKeywords reads libpq's host=… dbname='…'.
func readKeywords(w written) (options []option, ok bool) {
	for rest := w.body; rest != ""; {
		match := keyword().FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		options, rest = append(options, option{match[1], escaped().ReplaceAllString(match[2]+match[3], "$1")}), rest[len(match[0]):]
	}
	return options, true
}

// readPairs reads the Host=…;Database=… of .NET and of PDO.
func readPairs(w written) (options []option, ok bool) {
	for rest := w.body; rest != ""; {
		match := pair().FindStringSubmatch(rest)
		if match == nil {
			return options, false
		}
		options, rest = append(options, option{match[1], strings.ReplaceAll(match[2], `""`, `"`) + match[3] + match[4]}), rest[len(match[0]):]
	}
	return options, true
}
