package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Limits on a client's metadata document.
const (
	maxDocumentBytes = 8 << 10
	documentPatience = 5 * time.Second
	maxCached        = 256
	maxCacheAge      = time.Hour
	usualCacheAge    = 5 * time.Minute
)

// network is how documents are reached.
type network struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func publicOnly() network {
	return network{net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext}
}

var errNotPublic = errors.New("its host has an address that is not public")

// dialPublic connects to the very address that it has checked, so a name that is rebound leads nowhere else.
func (n network) dialPublic(ctx context.Context, _, address string) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(address) // the transport made it
	addrs, err := n.resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 || slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !isPublic(addr) }) {
		return nil, errNotPublic
	}
	for _, addr := range addrs {
		conn, err = n.dial(ctx, "tcp", net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			break
		}
	}
	return conn, err
}

// specialRanges are IANA's for special purposes, besides those that netip knows. Those of IPv6 include the ones that
// embed an IPv4 address.
var specialRanges = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
	"168.63.129.16/32", // Azure's own services
	"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
}

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || within("2000::/3")) && !slices.ContainsFunc(specialRanges, within)
}

// documents fetches clients' metadata from the URLs that are their ids.
type documents struct {
	client *http.Client

	mu     sync.Mutex
	cached map[string]cachedDocument
}

type cachedDocument struct {
	text  []byte
	until time.Time
}

// newDocuments uses no proxy, which would choose the address itself, and follows no redirect.
func newDocuments(n network) *documents {
	return &documents{cached: map[string]cachedDocument{}, client: &http.Client{
		Transport:     &http.Transport{DialContext: n.dialPublic, DisableKeepAlives: true, MaxResponseHeaderBytes: 2 * maxDocumentBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       documentPatience,
	}}
}

func (d *documents) get(ctx context.Context, id string) (*client, error) {
	u, err := url.Parse(id)
	if err != nil || len(id) > maxURLBytes || u.Scheme != "https" || u.User != nil || strings.Contains(id, "#") || len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return nil, errors.New("its id is no https URL with a plain path")
	}
	d.mu.Lock()
	document := d.cached[id]
	d.mu.Unlock()
	if !time.Now().Before(document.until) {
		document, err = d.fetch(ctx, id)
		if err != nil {
			return nil, err
		}
	}
	var about struct {
		client
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	switch err := json.Unmarshal(document.text, &about); {
	case err != nil:
		return nil, errors.New("it is no JSON object of a client's metadata")
	case about.ID != id || about.Name == "":
		return nil, errors.New("it has another client_id, or no client_name")
	case about.Secret != "" || about.AuthMethod != "" && about.AuthMethod != authNone && !slices.Contains(about.AuthMethods, authNone):
		return nil, errors.New("it is not that of a public client")
	}
	d.remember(id, document)
	return &about.client, nil
}

func (d *documents) fetch(ctx context.Context, id string) (document cachedDocument, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return document, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := d.client.Do(request)
	if err != nil {
		return document, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document, fmt.Errorf("it came with status %d", response.StatusCode)
	}
	document.text, err = io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if len(document.text) > maxDocumentBytes {
		return document, fmt.Errorf("it is over %d KiB", maxDocumentBytes>>10)
	}
	document.until = time.Now().Add(cacheAge(response.Header.Get("Cache-Control")))
	return document, err
}

func cacheAge(control string) time.Duration {
	age := usualCacheAge
	for directive := range strings.SplitSeq(strings.ToLower(control), ",") {
		switch name, seconds, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			n, _ := strconv.ParseUint(seconds, 10, 31)
			age = min(time.Duration(n)*time.Second, maxCacheAge)
		}
	}
	return age
}

func (d *documents) remember(id string, document cachedDocument) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.cached) >= maxCached {
		clear(d.cached)
	}
	d.cached[id] = document
}
