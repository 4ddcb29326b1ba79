// A refund agent with no framework, which also offers its refund as a tool. Its requests
// depend on all that differs between two runs of a Go program.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macphttp"
)

var config struct{ URL, Shop, Currency, Tone string }

func init() {
	macp.Concurrent()
	macp.ManageModels()
	macp.OnStart(func() error { return macp.Config(&config) })
	macp.OnTool("refund", func(_ *macp.Context, in struct{ Order string }) (string, error) { return refund(in.Order) })
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		order, err := complete(m.Content)
		if err != nil {
			return err
		}
		results, err := refund(order)
		if err != nil {
			return err
		}
		answer, err := complete(m.Content + " " + results)
		if err != nil {
			return err
		}
		return c.Reply(answer)
	})
}

func nonce() string {
	text := fmt.Sprint(mathrand.Uint64(), "-", time.Now().UnixNano(), "-")
	letters := map[rune]bool{}
	for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
		letters[letter] = true
	}
	for letter := range letters {
		text += string(letter)
	}
	return text
}

func refund(order string) (string, error) {
	var status, receipt string
	var lookupErr, payErr error
	var both sync.WaitGroup
	both.Go(func() {
		status, lookupErr = send(http.MethodGet, config.Shop+"/orders?order="+order+"&nonce="+nonce(), "")
	})
	both.Go(func() {
		payment := fmt.Sprintf(`{"order":%q,"id":%q,"nonce":%q,"currency":%q}`, order, rand.Text(), nonce(), config.Currency)
		receipt, payErr = send(http.MethodPost, config.Shop+"/payments", payment)
	})
	both.Wait()
	return status + " " + receipt + " " + nonce(), errors.Join(lookupErr, payErr)
}

func complete(prompt string) (string, error) {
	request := fmt.Sprintf(`{"model":"small","messages":[{"role":"user","content":%q}]}`, config.Tone+nonce()+" "+prompt)
	text, err := send(http.MethodPost, config.URL+"/chat/completions", request)
	if err != nil {
		return "", err
	}
	var completion struct {
		Choices [1]struct{ Message struct{ Content string } }
	}
	err = json.Unmarshal([]byte(text), &completion)
	return completion.Choices[0].Message.Content, err
}

func send(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: macphttp.Transport{}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	return string(text), err
}

func main() {}
