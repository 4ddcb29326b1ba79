package macphttp_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macphttp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

const expiring = "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT; Path=/"

func serve(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/moved", http.RedirectHandler("/final", http.StatusFound))
	routes.HandleFunc("/final", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{expiring, "b=2"}
	})
	macptest.New(t, macptest.Options{HTTP: routes})
}

func TestResponseHasTheFinalAddressAndEachCookie(t *testing.T) {
	serve(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://api.example/moved", nil)
	require.NoError(t, err)
	response, err := (&http.Client{Transport: macphttp.Transport{}}).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()

	assert.Equal(t, "https://api.example/final", response.Request.URL.String())
	assert.Equal(t, []string{expiring, "b=2"}, response.Header.Values("Set-Cookie"))
}

func TestDirectCallFollowsARedirectInATest(t *testing.T) {
	serve(t)
	started, err := macp.HTTPStart(macp.HTTPStartInput{URL: "https://api.example/moved"})
	require.NoError(t, err)
	response, err := macp.HTTPRead(macp.HTTPRequestInput(started))
	require.NoError(t, err)

	assert.Equal(t, http.StatusOK, response.Status)
	assert.Equal(t, "https://api.example/final", response.URL)
	assert.True(t, response.Redirected)
}
