package scaffold

import (
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
)

// chore is a kind of table that an application keeps for its own working.
type chore struct {
	holds string
	// names are patterns of tables that are such in any database, in lower case and without separators.
	// One that starts with wp: follows a WordPress site's prefix.
	names string
	// shapes are tables with ordinary names, each a pattern and then the columns that give it away.
	shapes []string
}

var chores = []chore{
	{
		holds: "a framework's bookkeeping",
		names: `schemamigrations arinternalmetadata djangomigrations djangocontenttype djangoadminlog authpermission
			authgrouppermissions authuseruserpermissions prismamigrations drizzlemigrations alembicversion flywayschemahistory
			databasechangelog databasechangeloglock knexmigrations knexmigrationslock sequelizemeta goosedbversion efmigrationshistory
			typeormmetadata doctrinemigrationversions sqlxmigrations telescopeentries* telescopemonitoring pulseaggregates pulseentries pulsevalues`,
		shapes: []string{"migrations migration batch", "migrations timestamp name"},
	},
	{
		holds: "sessions",
		names: "djangosession wp:woocommercesessions",
		shapes: []string{
			"sessions payload lastactivity", "sessions sessionid data", "sessions userid ipaddress useragent", "session* sid sess",
			"session* sid data", "session* sessiontoken", "session* userid expiresat", "usersessions userid expiresat",
		},
	},
	{
		holds: "a queue or a cache",
		names: `solidqueue* solidcache* solidcable* goodjob* delayedjobs quejobs djangocelery* djangoqormq djangoqtask
			djangoqschedule celerytaskmeta celerytasksetmeta obanjobs obanpeers wp:actionscheduler*`,
		shapes: []string{
			"jobs queue payload attempts", "failedjobs queue payload exception", "jobbatches totaljobs pendingjobs",
			"cache key value expiration", "cachelocks key owner expiration", "* cachekey value expires",
		},
	},
	{
		holds: "access tokens",
		names: `passwordresets passwordresettokens personalaccesstokens oauthaccesstokens oauthaccessgrants oauthrefreshtokens oauthauthcodes
			oauthdevicecodes oauth2provider*token oauth2providergrant authtokentoken knoxauthtoken tokenblacklist* socialaccountsocialtoken
			wp:woocommerceapikeys`,
		shapes: []string{"verificationtoken* identifier token", "verification* identifier value expiresat"},
	},
}

// Housekeeping says what a table holds if that is the application's own working rather than its data, or returns "".
func (a *Application) Housekeeping(t *catalog.Table) string {
	name := squash(bareName(t))
	_, inSite, _ := a.inWordPress(t)
	isNamed := func(pattern string) bool {
		subject := name
		if rest, ok := strings.CutPrefix(pattern, "wp:"); ok {
			pattern, subject = rest, squash(inSite)
		}
		matches, _ := path.Match(pattern, subject) // the patterns are sound
		return matches
	}
	hasShape := func(shape string) bool {
		parts := strings.Fields(shape)
		return isNamed(parts[0]) && !slices.ContainsFunc(parts[1:], func(column string) bool { return columnLike(t, column) == nil })
	}
	for _, c := range chores {
		if slices.ContainsFunc(strings.Fields(c.names), isNamed) || slices.ContainsFunc(c.shapes, hasShape) {
			return c.holds
		}
	}
	if a.FrameworkOf(t) != "" && (isNamed("*token") || isNamed("*tokens")) &&
		slices.ContainsFunc(t.Columns, func(c *catalog.Column) bool { return sensitivityOf(t, c) == secret }) {
		return "access tokens"
	}
	return ""
}
