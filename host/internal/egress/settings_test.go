package egress_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/shape"
)

// clientWith makes a client as the host does. The keys of the manifest and of the entry are given as JSON.
// Every name leads to a server on loopback, which answers with the key that it got.
func clientWith(t *testing.T, manifestKeys, entryKeys, key string) (*egress.Client, error) {
	manifest, err := catalog.ParseManifest([]byte(`{` + manifestKeys + `, "id": "p"}`))
	if err != nil {
		return nil, err
	}
	var entry config.Entry
	require.NoError(t, shape.Decode([]byte(`{`+entryKeys+`}`), &entry))
	resolved, err := catalog.Resolve(manifest, entry, ".")
	require.NoError(t, err)
	secrets, _, err := resolved.ReadSecrets(nil, func(string) string { return key })
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), " pull llama3")
	}))
	t.Cleanup(server.Close)
	client := egress.NewClient(resolved.Origins, secrets)
	t.Cleanup(client.Close)
	client.ResolveTo(server)
	return client, nil
}

func TestOnlyTheOperatorLetsANameLeadToAPrivateAddress(t *testing.T) {
	t.Parallel()
	grant := func(origin string) string { return fmt.Sprintf(`"permissions": {"http": [%q]}`, origin) }
	secret := func(origin string) string { return fmt.Sprintf(`"secrets": [{"env": "KEY", "origin": %q}]`, origin) }
	const named, nothing = "http://api.test", `"version": "1"`
	for name, c := range map[string]struct {
		manifest, entry, url string
		reached              bool
	}{
		"a manifest's grant":              {grant(named), "", named, false},
		"a manifest's secret":             {secret(named), "", named, false},
		"a name below localhost":          {grant("http://a.localhost"), "", "http://a.localhost", false},
		"an address written as a number":  {grant("http://2130706433"), "", "http://2130706433", false},
		"an entry with other keys":        {grant(named), secret("http://other.test"), named, false},
		"an entry's wildcard":             {grant(named), grant("http://*.test"), named, false},
		"a manifest's localhost":          {grant("http://localhost"), "", "http://localhost", true},
		"a manifest's address":            {grant("http://127.0.0.1"), "", "http://127.0.0.1", true},
		"an entry's grant":                {grant(named), grant(named), named, true},
		"an entry's secret":               {nothing, secret(named), named, true},
		"an entry's secret and the grant": {grant(named), secret(named), named, true},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := clientWith(t, c.manifest, c.entry, "0123456789abcdef")
			require.NoError(t, err)
			_, err = client.Get(t, c.url)
			if c.reached {
				assert.NoError(t, err)
				return
			}
			assert.ErrorIs(t, err, abi.ErrForbidden)
			assert.ErrorContains(t, err, fmt.Sprintf("write %q under permissions.http in the plugin's entry in macp.yaml", c.url))
		})
	}
}

func TestShortSecretIsRefusedUnlessTheEntrySaysWhatToDo(t *testing.T) {
	t.Parallel()
	secret := func(more string) string {
		return `"secrets": [{"env": "KEY", "origin": "http://localhost"` + more + `}]`
	}
	for _, entry := range []string{"", secret("")} {
		_, err := clientWith(t, secret(""), entry, "ollama")
		require.ErrorContains(t, err, "KEY is shorter than 16 bytes")
		assert.NotContains(t, err.Error(), "ollama")
	}
	_, err := clientWith(t, secret(`, "ifShort": "show"`), "", "ollama")
	assert.ErrorContains(t, err, "only an entry in macp.yaml may set ifShort")

	for _, c := range []struct{ ifShort, key, want string }{
		{"show", "ollama", "ollama pull llama3"},
		{"blank", "ollama", "****** pull llama3"},
		{"show", "0123456789abcdef", "**************** pull llama3"},
	} {
		client, err := clientWith(t, secret(""), secret(`, "ifShort": "`+c.ifShort+`"`), c.key)
		require.NoError(t, err)
		answer, err := client.Get(t, "http://localhost")
		require.NoError(t, err)
		assert.Equal(t, c.want, answer)
	}
}

func TestSecretIsNeverSentInClearToAProxy(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	const entry = `"secrets": [{"env": "KEY", "origin": "http://api.test"}]`
	client, err := clientWith(t, `"version": "1"`, entry, "0123456789abcdef")
	require.NoError(t, err)
	_, err = client.Get(t, "http://api.test")
	assert.ErrorContains(t, err, "the proxy could read the secret; use https, or add api.test to NO_PROXY")

	t.Setenv("NO_PROXY", "api.test")
	client, err = clientWith(t, `"version": "1"`, entry, "0123456789abcdef")
	require.NoError(t, err)
	_, err = client.Get(t, "http://api.test")
	assert.NoError(t, err)
}
