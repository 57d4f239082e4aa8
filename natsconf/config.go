package natsconf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/protocol"
)

// The default addresses.
const (
	DefaultListen        = "127.0.0.1:4222"
	DefaultClusterListen = "127.0.0.1:6222"
)

// Config describes the embedded server. Only Dir is required.
type Config struct {
	// Dir is the data folder.
	Dir string
	// Listen is the address for clients, DefaultListen by default. Port 0 picks a free one.
	Listen string
	// TLS covers clients and routes. By default there is none.
	TLS *TLS
	// Cluster is nil for a single node.
	Cluster *Cluster
	// TrustedNetwork allows addresses beyond loopback without TLS.
	TrustedNetwork bool
	// Access lists the requests that the roles may send to a node.
	Access []protocol.Access
	// Logger gets the server's warnings and errors, and its notices at debug level. By default they are dropped.
	Logger *slog.Logger
}

// Cluster makes the server one of several, which may start in any order.
type Cluster struct {
	// Name is this server's. It is unique in the cluster and stays with the data folder.
	Name string
	// Listen is the address for routes, DefaultClusterListen by default.
	Listen string
	// Peers are the route addresses of all the servers, this one's included.
	Peers []string
	// Secret is the same on every server, and has at least MinSecretBytes.
	Secret string
}

// TLS names PEM files.
type TLS struct {
	// CertFile and KeyFile identify this node. Between nodes the certificate serves
	// both ends, so it must be valid for servers and for clients.
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
	// CAFile holds the authorities to trust. By default they are the system's.
	CAFile string `toml:"ca_file"`
}

// ServerConfig loads the files, for a listener that asks clients for no certificate.
func (t TLS) ServerConfig() (*tls.Config, error) {
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, errors.New("tls: set both cert_file and key_file")
	}
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: t.CertFile, KeyFile: t.KeyFile, CaFile: t.CAFile})
	if err != nil {
		return nil, fmt.Errorf("tls: cannot load %s: %w", strings.TrimSpace(t.CertFile+" "+t.KeyFile+" "+t.CAFile), err)
	}
	return config, nil
}

// CheckAddress refuses what is not HOST:PORT and, unless the traffic is
// protected by TLS or by the network, a host beyond loopback.
func CheckAddress(address string, protected bool) error {
	_, _, err := parseAddress(address, protected)
	return err
}

func parseAddress(address string, protected bool) (host string, port int, err error) {
	host, digits, errSplit := net.SplitHostPort(address)
	number, errPort := strconv.ParseUint(digits, 10, 16)
	if errSplit != nil || errPort != nil || strings.ContainsAny(host, "/@ ") {
		return "", 0, fmt.Errorf("%q is not an address; write a host and a port, such as %q", address, DefaultListen)
	}
	if !protected && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "", 0, fmt.Errorf("%q is beyond loopback, where credentials would travel unencrypted; "+
			"set [tls], or trusted_network = true if nobody else can listen in", address)
	}
	return cmp.Or(host, "0.0.0.0"), int(number), nil
}

// CheckName refuses a name that a server cannot have.
func CheckName(name string) error {
	if name == "" || strings.ContainsAny(name, " \t\r\n.*>/\\") {
		return fmt.Errorf(`name %q is not valid; give each node a word of its own, such as "n1", without spaces or dots`, name)
	}
	return nil
}

func (c Config) protected() bool { return c.TLS != nil || c.TrustedNetwork }

func (c Config) options(key secret) (*server.Options, error) {
	conf, err := serverConf(c.Access, func(role Role) string { return strconv.Quote(key.password(role)) })
	if err != nil {
		return nil, err
	}
	opts := &server.Options{ServerName: "skein", StoreDir: filepath.Join(c.Dir, storeDir), NoSigs: true}
	if err := opts.ProcessConfigString(conf); err != nil {
		return nil, err
	}
	if opts.Host, opts.Port, err = parseAddress(cmp.Or(c.Listen, DefaultListen), c.protected()); err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	opts.Port = cmp.Or(opts.Port, server.RANDOM_PORT)
	// The disk is the only limit. The server's own is a share of what was free at its start, and stays when space is made.
	opts.JetStreamMaxStore = 1 << 56
	if c.TLS != nil {
		if opts.TLSConfig, err = c.TLS.ServerConfig(); err != nil {
			return nil, err
		}
	}
	if c.Cluster != nil {
		if err := c.addRoutes(opts, key); err != nil {
			return nil, fmt.Errorf("cluster: %w", err)
		}
	}
	return opts, nil
}

func (c Config) addRoutes(opts *server.Options, key secret) error {
	switch {
	case len(key) < MinSecretBytes:
		return fmt.Errorf("the shared secret has %d bytes and needs at least %d; make one with `openssl rand -hex 32`", len(key), MinSecretBytes)
	case len(c.Cluster.Peers) == 0:
		return errors.New("peers is empty; list the cluster address of every node")
	}
	if err := CheckName(c.Cluster.Name); err != nil {
		return err
	}
	host, port, err := parseAddress(cmp.Or(c.Cluster.Listen, DefaultClusterListen), c.protected())
	if err != nil {
		return err
	}
	opts.ServerName = c.Cluster.Name
	addSystemUser(opts, key)
	// By default, a node that is down costs the others' logs four lines a second.
	opts.ReconnectErrorReports = server.DEFAULT_CONNECT_ERROR_REPORTS
	// While a server resigns, clients stay until Close.
	opts.LameDuckGracePeriod, opts.LameDuckDuration = math.MaxInt64/2, math.MaxInt64
	opts.Cluster = server.ClusterOpts{
		Name: "skein", Host: host, Port: cmp.Or(port, server.RANDOM_PORT),
		Username: string(route), Password: key.password(route),
		// Until its route is dropped, a frozen node still gets its share of the requests.
		PingInterval: 2 * time.Second, MaxPingsOut: 2,
	}
	if opts.TLSConfig != nil {
		mutual := opts.TLSConfig.Clone()
		mutual.ClientAuth, mutual.RootCAs = tls.RequireAndVerifyClientCert, mutual.ClientCAs
		opts.Cluster.TLSConfig = mutual
		if host := ownHost(opts.TLSConfig.Certificates[0].Leaf, c.Cluster.Peers); host != "" && opts.Port != server.RANDOM_PORT {
			opts.ClientAdvertise = net.JoinHostPort(host, strconv.Itoa(opts.Port))
		}
	}
	for _, peer := range c.Cluster.Peers {
		if err := CheckAddress(peer, c.protected()); err != nil {
			return fmt.Errorf("peers: %w", err)
		}
		opts.Routes = append(opts.Routes, &url.URL{Scheme: "nats-route", Host: peer, User: url.UserPassword(string(route), key.password(route))})
	}
	return nil
}

// ownHost returns the host of the only peer that a certificate is valid for, or "". Told of a
// server by its IP address, a client expects there the name of the server that it first dialled.
func ownHost(cert *x509.Certificate, peers []string) (own string) {
	for _, peer := range peers {
		if host, _, err := net.SplitHostPort(peer); err == nil && cert.VerifyHostname(host) == nil {
			if own != "" {
				return ""
			}
			own = host
		}
	}
	return own
}
