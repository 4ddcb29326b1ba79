package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"
)

const (
	// A link ends up in logs and histories, so it works once, and not for long.
	ticketLifetime  = 15 * time.Minute
	sessionLifetime = 7 * 24 * time.Hour
)

// keys holds the tickets of sign-in links and the keys of signed-in browsers, in memory only.
type keys struct {
	mu      sync.Mutex
	url     string
	expires map[key]time.Time
}

type key struct {
	hash   [sha256.Size]byte
	ticket bool
}

func keyOf(secret string, ticket bool) key { return key{sha256.Sum256([]byte(secret)), ticket} }

// ServedAt sets the base URL of links. Call it before Link or Address.
func (k *keys) ServedAt(url string) { k.url = url }

func (k *keys) issue(ticket bool, life time.Duration) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.expires == nil {
		k.expires = map[key]time.Time{}
	}
	secret, now := rand.Text(), time.Now()
	maps.DeleteFunc(k.expires, func(_ key, expiry time.Time) bool { return now.After(expiry) })
	k.expires[keyOf(secret, ticket)] = now.Add(life)
	return secret
}

// use reports whether a key is valid, and with revoke also deletes it.
func (k *keys) use(which key, revoke bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	valid := time.Now().Before(k.expires[which])
	if revoke {
		delete(k.expires, which)
	}
	return valid
}

// Address returns the page's URL, without a ticket.
func (k *keys) Address() string { return k.url + "/console/" }

// Link returns a sign-in link. Its ticket is in the fragment, which a browser sends to no server or proxy.
func (k *keys) Link() string { return k.Address() + "#ticket=" + k.issue(true, ticketLifetime) }

// Redeem reports whether a link's ticket is valid, and revokes it.
func (k *keys) Redeem(ticket string) bool { return k.use(keyOf(ticket, true), true) }

// SignIn returns a browser's key. The page sends it as a header: a cookie would also go to other ports of this machine.
func (k *keys) SignIn() string { return k.issue(false, sessionLifetime) }

// Admits reports whether secret is a browser's key.
func (k *keys) Admits(secret string) bool { return k.use(keyOf(secret, false), false) }

// SignOut revokes a browser's key.
func (k *keys) SignOut(secret string) { k.use(keyOf(secret, false), true) }
