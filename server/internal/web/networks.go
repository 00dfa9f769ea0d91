package web

import (
	"fmt"
	"net/netip"
)

// ParseNetworks reads addresses, and networks such as 10.0.0.0/8. What names one of them in an error.
func ParseNetworks(what string, texts []string) (networks []netip.Prefix, err error) {
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if address, _ := netip.ParseAddr(text); address.IsValid() {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%s must be an address or a network such as 10.0.0.0/8, not %q", what, text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}
