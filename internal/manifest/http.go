package manifest

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// BaseURL returns public_base_url with no final slash, or nil if it is not set.
func (s Settings) BaseURL() *url.URL {
	base, _ := parseBaseURL(s.PublicBaseURL)
	return base
}

// ConsoleFolder is the path, under the server's URL, that holds the pages of the hosted console.
const ConsoleFolder = "/console/"

// ConsoleURL returns the URL of the hosted console's folder, or "" if there is none or its URL is not known.
func (m *Manifest) ConsoleURL() string {
	if base := m.Settings.BaseURL(); base != nil && m.Settings.Console {
		return base.String() + ConsoleFolder
	}
	return ""
}

// Trusts reports whether an address is among trusted_proxies.
func (s Settings) Trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(s.TrustedProxies, func(text string) bool {
		return parseProxy(text).Contains(addr.Unmap().WithZone(""))
	})
}

func parseBaseURL(text string) (base *url.URL, problem string) {
	if text == "" {
		return nil, ""
	}
	base, err := url.Parse(strings.TrimRight(text, "/"))
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, "Expected a URL such as https://mcp.example.com."
	case base.User != nil || strings.ContainsAny(text, "?#"):
		return nil, "Expected a URL with no user, query or fragment."
	case strings.HasSuffix(base.Path, "/mcp") || strings.HasSuffix(base.Path, "/mcp/v1/sse"):
		return nil, "Expected the URL without the endpoint's own path, since /mcp is added to it."
	}
	// Clients name the resource in this form, and an audience must match it exactly.
	base.Host = strings.TrimSuffix(strings.ToLower(base.Host), defaultPorts[base.Scheme])
	return base, ""
}

// parseProxy returns a prefix that is not valid if text is neither an address nor a CIDR range.
func parseProxy(text string) netip.Prefix {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

func checkProxies(proxies []string) (problem string) {
	for _, text := range proxies {
		if prefix := parseProxy(text); !prefix.IsValid() {
			return "Expected IP addresses or CIDR ranges, such as 10.0.0.5 or 10.0.0.0/24."
		} else if prefix.Bits() == 0 {
			return "A range of every address would let any client choose its own. List only the proxies."
		}
	}
	return ""
}

// AllowsOrigin reports whether the Origin that a browser has sent is among allowed_origins.
func (s Settings) AllowsOrigin(origin string) bool {
	return origin != "" && slices.ContainsFunc(s.AllowedOrigins, func(text string) bool { return parseOrigin(text) == origin })
}

// parseOrigin returns an origin as a browser spells it, or "" if text is none.
func parseOrigin(text string) string {
	text = strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || text != u.Scheme+"://"+u.Host || strings.Contains(text, "*") {
		return ""
	}
	return strings.TrimSuffix(text, defaultPorts[u.Scheme])
}

func checkOrigins(origins []string) (problem string) {
	if slices.ContainsFunc(origins, func(text string) bool { return parseOrigin(text) == "" }) {
		return "Expected exact origins, such as https://chat.example.com or http://localhost:6274, with no path or wildcard."
	}
	return ""
}
