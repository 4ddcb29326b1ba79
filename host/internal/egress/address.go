package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/macp-host/macp-host/abi"
)

var (
	// reserved lists the ranges that netip counts as global, but that are not public.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		// Teredo and 6to4 lead to any IPv4 address.
		netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"),
	}
	globalV6 = netip.MustParsePrefix("2000::/3")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
)

// isPublic returns false for loopback, private and link-local addresses, including those embedded in IPv6.
func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalV6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}

// onlyPublic is a dialer's Control. It sees the exact address that is about to be
// connected to, so a name cannot resolve one way for the check and another for the call.
func onlyPublic(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err == nil && isPublic(target.Addr()) {
		return nil
	}
	return errPrivate
}

var errPrivate = errors.New("the address is private")

func privateRefusal(origin Origin) error {
	return abi.Errorf(abi.ErrForbidden, "%.200s leads to a private address; to allow that, %s", origin.host, howToAllow(origin)).
		With("grant", "http")
}

// howToAllow says how to lift the rule that an origin must be public.
func howToAllow(origin Origin) string {
	return fmt.Sprintf("write %.200q under permissions.http in the plugin's entry in macp.yaml", origin)
}
