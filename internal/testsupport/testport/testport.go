// Package testport gives tests addresses that must be known before a server
// listens on them, or must outlast its restart. The product never imports it.
package testport

import (
	"net"
	"strconv"
	"sync"
)

// Linux and macOS give sockets that name no port one above these.
const (
	firstPort = 10_000
	lastPort  = 32_767
)

var (
	mu sync.Mutex
	// claims are UDP sockets with the numbers of the ports given out. They stay open until the
	// process ends, which keeps the tests of other packages, running beside it, off those ports.
	claims []net.PacketConn
)

// Address returns a loopback address on which nothing listens, and which no other test gets while this process lives.
func Address() string {
	mu.Lock()
	defer mu.Unlock()
	for port := firstPort; port <= lastPort; port++ {
		address := "127.0.0.1:" + strconv.Itoa(port)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		claims = append(claims, claim)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	panic("no loopback port is free")
}

// Addresses returns several results of Address.
func Addresses(count int) []string {
	addresses := make([]string, count)
	for i := range addresses {
		addresses[i] = Address()
	}
	return addresses
}
