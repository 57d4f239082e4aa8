package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/natsconf"
)

// DefaultConsole is the web console's address where nothing sets one.
const DefaultConsole = "127.0.0.1:8722"

// leastNodes is the size of the smallest cluster that keeps a majority without one node.
const leastNodes = 3

func (c *Config) resolveNetwork() error {
	if err := cmp.Or(c.resolveTLS(), c.resolveNATS(), c.resolveCluster(), c.resolveOrigins()); err != nil {
		return err
	}
	if c.Console = cmp.Or(c.Console, new(DefaultConsole)); *c.Console != "" {
		if err := c.checkAddress("console", *c.Console); err != nil {
			return err
		}
	}
	c.Listen = cmp.Or(c.Listen, natsconf.DefaultListen)
	return c.checkAddress("listen", c.Listen)
}

// resolveOrigins writes each origin as a browser sends it: in lower case, with no default port and no final slash.
func (c *Config) resolveOrigins() error {
	c.CORSOrigins = slices.Clone(c.CORSOrigins)
	for i, text := range c.CORSOrigins {
		if text == "*" {
			continue
		}
		origin, err := url.Parse(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/"))
		if err != nil || origin.Host == "" || strings.Contains(origin.Host, "*") || origin.String() != origin.Scheme+"://"+origin.Host {
			return c.source.errorf("cors_origins", `cors_origins: %q is not an origin; write a scheme and a host with no path, such as "https://app.example.com", or "*" for all`, text)
		}
		c.CORSOrigins[i] = strings.TrimSuffix(origin.String(), map[string]string{"http": ":80", "https": ":443"}[origin.Scheme])
	}
	return nil
}

func (c *Config) checkAddress(key keyPath, address string) error {
	return c.source.at(key, natsconf.CheckAddress(address, c.TrustedNetwork || c.TLS != nil && c.TLS.CertFile != ""))
}

func (c *Config) resolveTLS() error {
	if c.TLS == nil {
		return nil
	}
	c.TLS = new(*c.TLS)
	// With the user's own NATS, ca_file may be set alone.
	if trustOnly := c.NATS != nil && c.TLS.CertFile+c.TLS.KeyFile == ""; !trustOnly && (c.TLS.CertFile == "" || c.TLS.KeyFile == "") {
		return c.source.errorf("tls", "tls: set both cert_file and key_file")
	}
	return cmp.Or(
		c.locate("tls.cert_file", &c.TLS.CertFile, aFile),
		c.locate("tls.key_file", &c.TLS.KeyFile, aFile),
		c.locate("tls.ca_file", &c.TLS.CAFile, aFile),
	)
}

func (c *Config) resolveNATS() error {
	if c.NATS == nil {
		return nil
	}
	c.NATS = new(*c.NATS)
	switch nats := c.NATS; {
	case nats.URL == "":
		return c.source.at("nats", errors.New(`url is missing; write one like "tls://nats.example.com", or remove [nats] to use the embedded server`))
	case (nats.User == "") != (nats.password().String() == ""):
		return c.source.at("nats", errors.New("user and password_env go together; set both or neither, or password_file in place of password_env"))
	case nats.User != "" && nats.CredsFile != "":
		return c.source.at("nats", errors.New("set either creds_file or user, not both"))
	case nats.User != "":
		return c.resolveSecret("nats", "password", nats.PasswordEnv, &nats.PasswordFile)
	}
	return c.locate("nats.creds_file", &c.NATS.CredsFile, aFile)
}

func (c *Config) resolveCluster() error {
	if c.Cluster == nil {
		return nil
	}
	c.Cluster = new(*c.Cluster)
	cluster := c.Cluster
	cluster.Name = cmp.Or(cluster.Name, hostName()) // CheckName asks for a name if there is none
	switch err := natsconf.CheckName(cluster.Name); {
	case err != nil:
		return c.source.at("cluster", err)
	case cluster.Partitions < 0 || cluster.Partitions > MaxPartitions:
		return c.source.errorf("cluster.partitions", "cluster.partitions is %d; set it from 1 to %d, to the most nodes that the cluster will have", cluster.Partitions, MaxPartitions)
	case c.NATS != nil && (cluster.Listen+cluster.secret().String() != "" || len(cluster.Peers) > 0):
		return c.source.errorf("cluster", "cluster: with [nats] the nodes meet there; remove listen, peers and secret_env")
	case c.NATS != nil:
		return nil
	case len(cluster.Peers) == 0:
		return c.source.at("cluster", errors.New("peers is missing; list the cluster address of every node, this one's included"))
	}
	for _, peer := range cluster.Peers {
		if err := c.checkAddress("cluster.peers", peer); err != nil {
			return err
		}
	}
	cluster.Listen = cmp.Or(cluster.Listen, natsconf.DefaultClusterListen)
	if cluster.SecretFile == "" {
		cluster.SecretEnv = cmp.Or(cluster.SecretEnv, "SKEIN_CLUSTER_SECRET")
	}
	return cmp.Or(c.checkAddress("cluster.listen", cluster.Listen), c.resolveSecret("cluster", "secret", cluster.SecretEnv, &cluster.SecretFile))
}

// NodeName returns what people know the node by.
func (c Config) NodeName() string {
	switch {
	case c.Cluster != nil:
		return c.Cluster.Name
	case c.NATS != nil:
		return cmp.Or(hostName(), "unnamed")
	}
	return "single"
}

// hostName returns the machine's name without its domain, or "".
func hostName() string {
	host, _ := os.Hostname()
	name, _, _ := strings.Cut(host, ".")
	return name
}

// ServerTLS loads the node's certificate. It returns nil if there is none.
func (c Config) ServerTLS() (*tls.Config, error) {
	if c.TLS == nil || c.TLS.CertFile == "" {
		return nil, nil
	}
	config, err := c.TLS.ServerConfig()
	if err != nil {
		return nil, c.source.errorf("tls.cert_file", "%w; cert_file and key_file must be a pair, in PEM", err)
	}
	return config, nil
}

// EmbeddedNATS describes the server of a resolved Config that has no NATS.
func (c Config) EmbeddedNATS(logger *slog.Logger) (natsconf.Config, error) {
	server := natsconf.Config{Dir: c.Data, Listen: c.Listen, TLS: c.TLS, TrustedNetwork: c.TrustedNetwork, Logger: logger}
	if c.Cluster == nil {
		return server, nil
	}
	if len(c.Cluster.Peers) < leastNodes {
		return server, c.source.errorf("cluster.peers", "cluster.peers: a cluster needs at least %d nodes, to keep a majority when one is lost; list them all, this one included", leastNodes)
	}
	secret, err := c.Cluster.secret().Read()
	if err != nil && c.Cluster.SecretFile != "" {
		return server, c.source.at("cluster.secret_file", err)
	}
	if len(secret) < natsconf.MinSecretBytes {
		return server, c.source.errorf("cluster.secret_env", "the variable that cluster.secret_env names (by default SKEIN_CLUSTER_SECRET), or else cluster.secret_file, must hold "+
			"the same secret of at least %d characters on every node; make one with `openssl rand -hex 32`", natsconf.MinSecretBytes)
	}
	server.Cluster = &natsconf.Cluster{Name: c.Cluster.Name, Listen: c.Cluster.Listen, Peers: c.Cluster.Peers, Secret: secret}
	return server, nil
}

// ExternalNATS describes the connection of a resolved Config that has NATS.
func (c Config) ExternalNATS() (natsconf.External, error) {
	external := natsconf.External{URL: c.NATS.URL, CredsFile: c.NATS.CredsFile, User: c.NATS.User, TLS: c.TLS}
	if external.User == "" {
		return external, nil
	}
	source := c.NATS.password()
	password, err := source.Read()
	switch {
	case err != nil && source.File != "":
		return external, c.source.at("nats.password_file", err)
	case err != nil:
		return external, c.source.errorf("nats.password_env", "the variable that nats.password_env names is not set; put the password of %q there", external.User)
	}
	external.Password, external.PasswordFile = password, source.File
	return external, nil
}
