// The ledger answers {"find": ID} and {"refund": ID}. A refund commits with its
// reply, so no crash and no second complaint can pay an order twice.
package main

import (
	"cmp"
	"encoding/json"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

type order struct {
	ID       string  `json:"id"`
	Item     string  `json:"item"`
	Euros    float64 `json:"euros"`
	Refunded bool    `json:"refunded"`
}

type answer struct {
	Order *order  `json:"order"`
	Paid  float64 `json:"paid"`
}

var config struct{ Orders map[string]*order }

func init() {
	macp.OnStart(func() error { return macp.Config(&config) })
	macp.OnMessage(handle)
}

func handle(c *macp.Context, m macp.Message) error {
	var request struct{ Find, Refund string }
	if err := json.Unmarshal([]byte(m.Content), &request); err != nil {
		return macp.Permanent(err)
	}
	id := cmp.Or(request.Refund, request.Find)
	found := config.Orders[id]
	if found == nil {
		return reply(c, answer{})
	}
	a := answer{Order: &order{ID: id, Item: found.Item, Euros: found.Euros}}
	if _, err := c.Get("refunded/"+id, &a.Order.Refunded); err != nil {
		return err
	}
	if request.Refund != "" && !a.Order.Refunded {
		a.Order.Refunded = true
		a.Paid = found.Euros
		if err := c.Set("refunded/"+id, true); err != nil {
			return err
		}
	}
	return reply(c, a)
}

func reply(c *macp.Context, a answer) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return c.Reply(string(text), macp.AsJSON())
}

func main() {}
