// Package manifest reads mcp.config.json and works out what it declares. It never touches a database.
//
// A field with a json tag is a manifest key. The others are derived by Load, and nothing changes a
// Manifest after that.
package manifest

// Format is the newest manifest format that this build reads.
const Format = 1

// FileName is the manifest's usual name.
const FileName = "mcp.config.json"

// Manifest is a loaded manifest.
type Manifest struct {
	Schema      string                         `json:"$schema"`
	Format      int                            `json:"format"`
	Version     Scalar                         `json:"version"`
	Endpoint    string                         `json:"endpoint"`
	Database    string                         `json:"database"` // "default" if it names none and there is not exactly one
	Connections map[string]string              `json:"connections"`
	System      System                         `json:"system"`
	Auth        Auth                           `json:"auth"`
	Users       map[string]User                `json:"users"`
	Groups      map[string]Group               `json:"groups"`
	Permissions map[string]map[string]Decision `json:"permissions"` // group, then tool id
	Teams       map[string]Team                `json:"teams"`
	Plans       map[string]Plan                `json:"plans"`
	Fields      map[string][]*Field            `json:"fields"`
	Scope       map[string]*Scope              `json:"scope"`
	Namespaces  []*Namespace                   `json:"namespaces"`
	Handlers    map[string]Handler             `json:"handlers"`
	Identity    Identity                       `json:"identity"`
	Settings    Settings                       `json:"settings"`
	Dev         Dev                            `json:"dev"`
	Skills      Skills                         `json:"skills"`
	Glossary    []Term                         `json:"glossary"`
	Fewshot     []Example                      `json:"fewshot"`
	Drafted     map[string]string              `json:"drafted"` // by table

	// Path is the absolute path of the file, or "" for the empty manifest that stands in for none.
	Path string `json:"-"`
	// Dir is what relative paths start from: Path's folder, else the working directory.
	Dir string `json:"-"`
	// DSNs holds each connection with variables expanded, --db applied, and in the normal form of package dsn.
	DSNs map[string]string `json:"-"`
	// Reached holds the tables that each connection's entities, references and rules name: in lower case, and sorted.
	Reached map[string][]string `json:"-"`
	// DeclaredState is settings.state as the file has it, whatever the environment says.
	DeclaredState string `json:"-"`
	// Entities and Tools are in the file's order. Closed tools are among them.
	Entities []*Entity `json:"-"`
	Tools    []*Tool   `json:"-"`
	// Findings are the faults that did not stop the load: warnings, and why each closed tool is closed.
	Findings []Finding `json:"-"`

	source    *source
	variables []string
	teams     bool
	tools     map[string]*Tool
	slugs     map[string]*Entity
	tables    map[string][]*Entity // by folded name, one for each connection
}

// Scalar is a JSON string, number or boolean as text. A number keeps its digits.
type Scalar string

// Decision is a cell of the permission matrix.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
)

// System describes the application to the agent.
type System struct {
	Name         string `json:"name"`
	Description  string `json:"description"`
	Domain       string `json:"domain"`
	Lang         string `json:"lang"`
	Tone         string `json:"tone"`
	Instructions string `json:"instructions"`
}

// Auth says how callers are recognised.
type Auth struct {
	Strategy    string `json:"strategy"`
	TokenPrefix string `json:"token_prefix"`
	LocalUser   string `json:"local_user"`
	OAuth       *OAuth `json:"oauth"` // nil without a provider
	Login       *Login `json:"login"` // nil without a sign-in of Postern's own
}

// User is a caller declared in the manifest.
type User struct {
	ID     Scalar            `json:"id"` // "" if the user has none
	Groups []Scalar          `json:"groups"`
	Units  []Scalar          `json:"units"`
	Teams  map[string]string `json:"teams"` // team slug to role
	// Attributes are what rules know as caller.NAME.
	Attributes map[string]Scalar `json:"attributes"`
}

// Group grants programs; "*" is every program.
type Group struct {
	Programs []string `json:"programs"`
}

// Team is a tenant.
type Team struct {
	ID   Scalar `json:"id"`
	Name string `json:"name"`
	Plan string `json:"plan"`
}

// Plan lists the features that a team pays for.
type Plan struct {
	Features   []string `json:"features"`
	UpgradeURL string   `json:"upgrade_url"`
}

// Identity holds the SQL that reads callers from the application's own tables.
type Identity struct {
	Database string `json:"database"`
	User     string `json:"user"`
	Groups   string `json:"groups"`
	Programs string `json:"programs"`
	Units    string `json:"units"`
	Teams    string `json:"teams"`
	Plans    string `json:"plans"`
	Users    string `json:"users"`
}

// Settings holds every setting, with defaults and POSTERN_<NAME> variables applied.
type Settings struct {
	AdminProgram          string   `json:"admin_program"`
	RowScopeEnabled       bool     `json:"row_scope_enabled"`
	RowScopeUnitProgram   string   `json:"row_scope_unit_program"`
	RowScopeBypassProgram string   `json:"row_scope_bypass_program"`
	PIIProgram            string   `json:"pii_program"`
	WriteRequiresAdmin    bool     `json:"write_requires_admin"`
	WriteRequiresApproval bool     `json:"write_requires_approval"`
	Approval              Approval `json:"approval"`
	ApprovalTTLSeconds    int      `json:"approval_ttl_seconds"`
	ApprovalCommand       []string `json:"approval_command"`
	Audit                 Audit    `json:"audit"`
	CustomToolsAllowed    []string `json:"custom_tools_allowed"`
	Surface               Surface  `json:"surface"`
	StructuredResults     bool     `json:"structured_results"`
	MaxLimit              int      `json:"max_limit"`
	MaxResultBytes        int      `json:"max_result_bytes"`
	QueryTimeoutSeconds   int      `json:"query_timeout_seconds"`
	PoolSize              int      `json:"pool_size"`
	State                 string   `json:"state"` // resolved like a connection
	TokenTTLDays          int      `json:"token_ttl_days"`
	PublicBaseURL         string   `json:"public_base_url"`
	Console               bool     `json:"console"`
	TrustedProxies        []string `json:"trusted_proxies"`
	AllowedOrigins        []string `json:"allowed_origins"`
	RateLimitPerMinute    int      `json:"rate_limit_per_minute"` // 0 if not set
}

// Approval says who confirms a guarded write.
type Approval string

// Audit says whether a write may go ahead without its journal entry.
type Audit string

// Surface says how CRUD tools are listed.
type Surface string

// The values of the three settings, each default first.
const (
	ApprovalConfirm Approval = "confirm"
	ApprovalHuman   Approval = "human"
	AuditStrict     Audit    = "strict"
	AuditBestEffort Audit    = "best_effort"
	SurfaceTyped    Surface  = "typed"
	SurfaceCompact  Surface  = "compact"
)

// Dev configures the developer tools.
type Dev struct {
	Enabled  bool     `json:"enabled"` // true unless set
	Root     string   `json:"root"`
	Generate []string `json:"generate"`
	Test     DevTest  `json:"test"`
}

// DevTest says how to run the project's tests.
type DevTest struct {
	Runner  string            `json:"runner"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
	Exclude []string          `json:"exclude"`
}

// PolicyRunner is the test runner that starts no program: the server runs the policy tests itself.
const PolicyRunner = "policy"

// TestRunners are the names that DevTest.Runner takes, in any letter case.
var TestRunners = []string{"go", "pest", "phpunit", "pytest", "django", "vitest", "jest", "mocha", "node", "cargo", "rspec", "minitest", PolicyRunner}

// Skills says where SKILL.md files are.
type Skills struct {
	Paths []string `json:"paths"`
}

// Term is a glossary entry.
type Term struct {
	Term       string `json:"term"`
	Definition string `json:"definition"`
}

// Example pairs a question with the tools that answer it.
type Example struct {
	Q     string   `json:"q"`
	Tools []string `json:"tools"`
}
