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
	ticketLife  = 15 * time.Minute
	sessionLife = 7 * 24 * time.Hour
)

// keys are the secrets of links and of browsers. They end with the process.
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

// ServedAt says where links lead. It is for before the first.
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

// use reports whether a key is good, and with last ends it.
func (k *keys) use(which key, last bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	good := time.Now().Before(k.expires[which])
	if last {
		delete(k.expires, which)
	}
	return good
}

// Address is the page's, and signs nobody in.
func (k *keys) Address() string { return k.url + "/console/" }

// Link has its ticket after the #, which a browser sends to no server or proxy.
func (k *keys) Link() string { return k.Address() + "#ticket=" + k.issue(true, ticketLife) }

// Redeem uses a link's ticket up.
func (k *keys) Redeem(ticket string) bool { return k.use(keyOf(ticket, true), true) }

// SignIn returns a browser's key. The page sends it as a header: a cookie would also go to other ports of this machine.
func (k *keys) SignIn() string { return k.issue(false, sessionLife) }

// Admits reports whether that is a browser's key.
func (k *keys) Admits(secret string) bool { return k.use(keyOf(secret, false), false) }

// SignOut ends one.
func (k *keys) SignOut(secret string) { k.use(keyOf(secret, false), true) }
