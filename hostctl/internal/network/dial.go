package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

// Dialer is the host's own way to the network.
type Dialer struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Upstream returns the proxy that the host must use for a request, or nil.
	Upstream func(*http.Request) (*url.URL, error)
}

const dialTimeout = 10 * time.Second

// SystemDialer uses this machine's resolver, and the proxy that its variables name.
func SystemDialer() Dialer {
	return Dialer{Resolve: net.DefaultResolver.LookupNetIP, Dial: (&net.Dialer{Timeout: dialTimeout}).DialContext, Upstream: http.ProxyFromEnvironment}
}

var errNotPublic = errors.New("it has a loopback, private or link-local address")

// reserved are the ranges that netip counts as global, though they lead to a provider's or a company's own
// machines, or can wrap an IPv4 address.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

// nat64 is how a network that has only IPv6 reaches the IPv4 address in the last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if address = address.Unmap(); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}

// addresses resolves a host, and returns those of its addresses that the verdict allows. A name is
// resolved only after a rule has allowed it.
func (d Dialer) addresses(ctx context.Context, host string, v verdict) ([]netip.Addr, error) {
	found, err := d.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if found = slices.DeleteFunc(found, func(a netip.Addr) bool { return v != anyAddress && !isPublic(a) }); len(found) == 0 {
		return nil, errNotPublic
	}
	// The addresses are tried in turn, and IPv6 is the one that is more often broken.
	slices.SortStableFunc(found, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	return found, nil
}

// direct dials the very addresses that it has checked, so a second answer from DNS changes nothing.
func (d Dialer) direct(ctx context.Context, target endpoint, v verdict) (net.Conn, error) {
	found, err := d.addresses(ctx, target.host, v)
	for _, address := range found {
		var conn net.Conn
		if conn, err = d.Dial(ctx, "tcp", netip.AddrPortFrom(address.Unmap(), target.port).String()); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// upstreamFor returns the host's own proxy for a target, or nil. That proxy resolves the name
// itself, and may be alone in being able to, so only an answer that is not public counts against it.
func (d Dialer) upstreamFor(ctx context.Context, scheme string, target endpoint, v verdict) (*url.URL, error) {
	upstream, err := d.Upstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: target.String()}})
	if upstream != nil && v != anyAddress {
		if _, err := d.addresses(ctx, target.host, v); errors.Is(err, errNotPublic) {
			return nil, err
		}
	}
	return upstream, err
}

// tunnel returns a connection to a target, through the host's own proxy if it has one.
func (d Dialer) tunnel(ctx context.Context, target endpoint, v verdict) (net.Conn, error) {
	upstream, err := d.upstreamFor(ctx, "https", target, v)
	if err != nil {
		return nil, err
	} else if upstream == nil {
		return d.direct(ctx, target, v)
	}
	address, ok := endpointOf(upstream)
	if !ok {
		return nil, fmt.Errorf("the host's own proxy speaks %s, and hostctl needs HTTP or HTTPS", upstream.Scheme)
	}
	conn, err := d.Dial(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: address.host})
	}
	rest, err := askForTunnel(conn, target, upstream.User)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return bufferedConn{conn, rest}, nil
}

func askForTunnel(conn net.Conn, target endpoint, login *url.Userinfo) (*bufio.Reader, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(login.Username(), password))
	}
	if err := cmp.Or(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err != nil {
		return nil, err
	}
	rest := bufio.NewReader(conn)
	response, err := http.ReadResponse(rest, request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the host's own proxy answered %d", response.StatusCode)
	}
	return rest, cmp.Or(err, conn.SetDeadline(time.Time{}))
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// bufferedConn is a connection from which some bytes have already been read into a buffer.
type bufferedConn struct {
	net.Conn
	rest *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.rest.Read(p) }

// transport sends requests that have one verdict. A connection that was checked under
// one verdict is therefore never used again under another.
type transport struct {
	dialer          Dialer
	verdict         verdict
	direct, proxied *http.Transport
}

func newTransport(d Dialer, v verdict) transport {
	const idleConnections = 32
	direct := &http.Transport{
		DisableCompression: true, MaxIdleConns: idleConnections, MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout: time.Minute, TLSHandshakeTimeout: dialTimeout,
	}
	proxied := direct.Clone()
	proxied.Proxy, proxied.DialContext = d.Upstream, d.Dial
	direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		target, _ := parseEndpoint(address) // RoundTrip has checked it.
		return d.direct(ctx, target, v)
	}
	return transport{d, v, direct, proxied}
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	target, ok := endpointOf(r.URL)
	if !ok {
		return nil, errors.New("the URL names no host")
	}
	upstream, err := t.dialer.upstreamFor(r.Context(), r.URL.Scheme, target, t.verdict)
	if err != nil {
		return nil, err
	} else if upstream != nil {
		return t.proxied.RoundTrip(r)
	}
	return t.direct.RoundTrip(r)
}

func (t transport) close() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}
