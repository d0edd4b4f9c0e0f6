package remote

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/manifest"
)

// A site is where a request came from and what it was sent to, as far as either can be believed.
type site struct {
	base    *url.URL // of every URL given out; its path has no final slash
	public  bool     // base is from the manifest
	host    *url.URL // holds only the host that the client asked for
	address string   // the client's
}

func (s *server) siteOf(r *http.Request) site {
	settings := s.app.Manifest().Settings
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a TCP connection always has one
	at := site{
		base:    settings.BaseURL(),
		host:    &url.URL{Host: r.Host},
		address: clientOf(peer.Addr(), r.Header.Values("X-Forwarded-For"), settings).Unmap().WithZone("").String(),
	}
	if hosts := split(r.Header.Values("X-Forwarded-Host")); len(hosts) > 0 && settings.Trusts(peer.Addr()) {
		at.host.Host = hosts[len(hosts)-1]
	}
	at.public = at.base != nil
	if !at.public {
		// The port is never the client's choice, or a token meant for another local server would pass here.
		at.base = &url.URL{Scheme: "http", Host: net.JoinHostPort(strings.ToLower(at.host.Hostname()), s.port)}
	}
	return at
}

func (at site) url(route string) string { return at.base.String() + route }

// knowsHost keeps out a page whose own name has been pointed at this server.
func (at site) knowsHost() bool {
	name := at.host.Hostname()
	return isLoopback(name) || at.public && strings.EqualFold(name, at.base.Hostname())
}

func (at site) knowsOrigin(origins []string) bool {
	if len(origins) == 0 {
		return true
	}
	origin, err := url.Parse(origins[0])
	return err == nil && len(origins) == 1 && origin.Scheme == at.base.Scheme &&
		strings.EqualFold(origin.Hostname(), at.base.Hostname()) && portOf(origin) == portOf(at.base)
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback() && addr.Zone() == ""
}

// clientOf returns the rightmost hop that is no trusted proxy, since all that is left of it is the client's
// own word. A hop that is no address counts as the proxy that reported it.
func clientOf(peer netip.Addr, forwardedFor []string, settings manifest.Settings) netip.Addr {
	for _, hop := range slices.Backward(split(forwardedFor)) {
		if !settings.Trusts(peer) {
			break
		}
		if withPort, err := netip.ParseAddrPort(hop); err == nil {
			peer = withPort.Addr()
		} else if addr, err := netip.ParseAddr(hop); err == nil {
			peer = addr
		} else {
			break
		}
	}
	return peer
}

// split returns the items of a header that is a list.
func split(values []string) []string {
	var items []string
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}
