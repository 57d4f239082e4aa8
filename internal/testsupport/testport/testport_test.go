package testport

import (
	"net"
	"slices"
	"testing"
)

// Address keeps no count, so it meets its own claims as it meets those of another process.
func TestAddressesAreFreeAndGivenOnce(t *testing.T) {
	addresses := Addresses(20)
	if distinct := slices.Compact(slices.Sorted(slices.Values(addresses))); len(distinct) != 20 {
		t.Fatalf("some came twice: %v", addresses)
	}
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
