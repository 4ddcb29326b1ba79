package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testnet"
)

func TestRenewedCertificateIsServedWithNoRestart(t *testing.T) {
	t.Parallel()
	old, renewed := testnet.NewCertificate(t, "old.test"), testnet.NewCertificate(t, "renewed.test")
	p := testcli.New(t)
	p.Write("cert.pem", old.Cert)
	p.Write("key.pem", old.Key)
	p.Write("macp.yaml", "tls: {cert: cert.pem, key: key.pem}")
	s := p.Serve()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(old.Cert + renewed.Cert))
	servedAs := func(name string) {
		t.Helper()
		tlsConfig := &tls.Config{RootCAs: roots, ServerName: name}
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: tlsConfig}}
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+"/console/", nil)
		require.NoError(t, err)
		r.Host = name
		response, err := client.Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, http.StatusOK, response.StatusCode)
	}
	for _, halfWritten := range []testnet.Certificate{
		{Cert: "", Key: old.Key},
		{Cert: renewed.Cert, Key: old.Key},
		{Cert: renewed.Cert, Key: renewed.Key[:100]},
		{Cert: renewed.Cert + old.Cert[:100], Key: renewed.Key},
	} {
		p.Write("cert.pem", halfWritten.Cert)
		p.Write("key.pem", halfWritten.Key)
		servedAs("old.test")
		servedAs("old.test")
	}
	p.Write("cert.pem", renewed.Cert)
	servedAs("renewed.test")
	s.Printed.Await(t, "serving a new TLS certificate")
	assert.Equal(t, 4, s.Printed.Count("the previous certificate stays"), "one warning for each change")
}

func TestHostBehindAProxyInstallsAPluginAndReachesAModel(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "Linux, where SSL_CERT_FILE says whom to trust")
	}
	module := counter(t)
	certificate := testnet.NewCertificate(t, "api.test")
	api := certificate.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/counter.wasm" {
			http.ServeFile(w, r, module)
		} else {
			fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":%q}}]}`, r.Header.Get("Authorization"))
		}
	}), true)
	heard := testenv.NewLog(t)
	proxy := httptest.NewServer(testnet.Proxy{Target: api, Log: heard})
	defer proxy.Close()
	p := testcli.New(t)
	p.Write("ca.pem", certificate.Cert)
	p.Env = append(p.Env,
		"SSL_CERT_FILE="+filepath.Join(p.Dir, "ca.pem"),
		"HTTPS_PROXY="+proxy.URL,
		"NO_PROXY=other.test",
		"OPENAI_API_KEY="+modelKey)

	p.OK("plugins", "install", "https://api.test/counter.wasm", "--yes")
	p.Write("macp.yaml", strings.ReplaceAll(llmAgentConfig, "ORIGIN", "https://api.test"))
	p.Serve()
	assert.Equal(t, "Bearer "+strings.Repeat("*", len(modelKey))+"\n", p.OK("ask", "helper", "hello"))
	assert.Equal(t, strings.Repeat("CONNECT api.test:443 [] []\n", 2), heard.String())
}
