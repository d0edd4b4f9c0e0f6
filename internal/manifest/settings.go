package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/names"
)

// DefaultPoolSize is the most connections to one database, unless a manifest says otherwise.
const DefaultPoolSize = 10

func defaultSettings() Settings {
	return Settings{
		AdminProgram:        "ProgramForm",
		Approval:            ApprovalConfirm,
		ApprovalTTLSeconds:  3600,
		Audit:               AuditStrict,
		Surface:             SurfaceTyped,
		StructuredResults:   true,
		MaxLimit:            500,
		MaxResultBytes:      25000,
		QueryTimeoutSeconds: 30,
		PoolSize:            DefaultPoolSize,
		State:               ".postern/state.db",
		TokenTTLDays:        365,
	}
}

// ranges holds the least and the most of each numeric setting.
var ranges = map[string][2]int{
	"max_limit":             {1, 100_000},
	"max_result_bytes":      {1000, 64 << 20},
	"query_timeout_seconds": {1, 3600},
	"pool_size":             {2, 1000},
	"approval_ttl_seconds":  {1, 30 * 24 * 3600},
	"token_ttl_days":        {1, 36500},
	"rate_limit_per_minute": {0, 1_000_000},
}

// settings lays the environment over the file's settings, and checks the result.
func (l *loader) settings() {
	m := l.m
	if l.top("settings", "row_scope_enabled") == nil {
		m.Settings.RowScopeEnabled = m.Scope != nil || m.HasUsers()
	}
	m.DeclaredState = m.Settings.State
	all := reflect.ValueOf(&m.Settings).Elem()
	shape := shapeOf(all.Type())
	for _, key := range shape.keys {
		setting := all.Field(shape.index[key])
		if problem := checkSetting(key, setting); problem != "" {
			l.fail("settings."+key, "%s", problem)
		}
		if text := l.override(key); text != "" {
			problem := parseSetting(text, setting)
			if problem == "" {
				problem = checkSetting(key, setting)
			}
			if problem != "" {
				l.failOutside(variableOf(key), problem)
			}
		}
	}
}

func variableOf(key string) string { return "POSTERN_" + strings.ToUpper(key) }

// override returns a setting's text from the environment. An empty variable counts as unset.
func (l *loader) override(key string) string {
	text, _ := l.opts.Getenv(variableOf(key))
	return strings.TrimSpace(text)
}

// parseSetting stores a variable's text in out, or says what is wrong without repeating the text.
func parseSetting(text string, out reflect.Value) (problem string) {
	switch out.Kind() {
	case reflect.Bool:
		on := slices.Contains([]string{"true", "1", "yes", "on"}, fold(text))
		if !on && !slices.Contains([]string{"false", "0", "no", "off"}, fold(text)) {
			return "Expected true or false."
		}
		out.SetBool(on)
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil {
			return "Expected a whole number."
		}
		out.SetInt(int64(n))
	case reflect.Slice:
		var list []string
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				list = append(list, item)
			}
		}
		out.Set(reflect.ValueOf(list))
	default:
		if allowed := choices[out.Type()]; allowed != nil {
			text = fold(text)
			if !slices.Contains(allowed, text) {
				return fmt.Sprintf("Expected one of %s.%s", strings.Join(allowed, ", "), names.Hint(text, allowed))
			}
		}
		out.SetString(text)
	}
	return ""
}

func checkSetting(key string, setting reflect.Value) (problem string) {
	if limits, ok := ranges[key]; ok && (int(setting.Int()) < limits[0] || int(setting.Int()) > limits[1]) {
		return fmt.Sprintf("Expected a number from %d to %d.", limits[0], limits[1])
	}
	if key == "admin_program" && setting.String() == "" {
		return "Expected a program's name."
	}
	if key == "public_base_url" {
		_, problem := parseBaseURL(setting.String())
		return problem
	}
	if key == "allowed_origins" {
		return checkOrigins(setting.Interface().([]string))
	}
	if key == "trusted_proxies" {
		return checkProxies(setting.Interface().([]string))
	}
	return ""
}

// QueryTimeout returns how long one call may wait for a database.
func (s *Settings) QueryTimeout() time.Duration {
	return time.Duration(s.QueryTimeoutSeconds) * time.Second
}
