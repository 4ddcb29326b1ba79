package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/abi"
)

const inDoubt = "in_doubt"

// stage tells a turn's two model calls apart.
type stage int

const (
	planning stage = iota
	answering
)

// The kinds of fault.
const (
	paidTwice   = "paid more than once"
	askedAgain  = "repeated a model call after using its answer"
	askedStored = "repeated a model call whose answer was stored"
	stopped     = "became a dead letter that was not in doubt"
	wrongReply  = "did not end with one reply that has the payment's receipt"
)

// faults has, for each kind of fault, a description by the order's name.
type faults map[string]map[string]string

// order is one conversation, as the outside world has seen it.
type order struct {
	name, agent string
	receipts    []string
	// replies has the content of each reply, by its message's id.
	replies map[string]string
	// isPlanUsed reports that a request has arrived which depends on the model's first answer.
	isPlanUsed bool
	// isStored reports, for each stage, that a journal had the model's answer after a kill.
	isStored [2]bool
}

// ledger records all that the shop and the backend see, across the lives of all hosts.
type ledger struct {
	mu     sync.Mutex
	orders map[string]*order
	// unsent is the order that the host has yet to confirm, and open has those with no reply.
	unsent *order
	open   map[string]bool
	// wasPaid says for each dead letter that was in doubt whether its payment had arrived.
	wasPaid map[string]bool
	// answers has a flag of an order's isStored for each id of a model's answer.
	answers map[string]*bool
	// interrupted adds up the conversations that were open at each kill.
	interrupted int
	faults      faults
}

func newLedger() *ledger {
	return &ledger{
		orders: map[string]*order{}, open: map[string]bool{}, wasPaid: map[string]bool{}, answers: map[string]*bool{}, faults: faults{},
	}
}

func (l *ledger) addFault(kind string, o *order, detail any) {
	if l.faults[kind] == nil {
		l.faults[kind] = map[string]string{}
	}
	l.faults[kind][o.name] = fmt.Sprint(o.agent, ": ", detail)
}

// nextToSend returns nil if enough conversations are in progress.
func (l *ledger) nextToSend(conversations int) *order {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.orders); l.unsent == nil && len(l.open) < conversations {
		l.unsent = &order{name: fmt.Sprint("order-", n), agent: agents[n%len(agents)], replies: map[string]string{}}
		l.orders[l.unsent.name] = l.unsent
		l.open[l.unsent.name] = true
	}
	return l.unsent
}

func (l *ledger) noteSent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsent = nil
}

func (l *ledger) unanswered() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open)
}

func (l *ledger) progress() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("%d conversations, %d kinds of fault", len(l.orders), len(l.faults))
}

var answerPattern = regexp.MustCompile(`answer-\d+`)

// noteModelCall returns the id for the answer.
func (l *ledger) noteModelCall(name string, s stage) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.orders[name]
	if s == planning && o.isPlanUsed || len(o.replies) > 0 {
		l.addFault(askedAgain, o, fmt.Sprint("call ", s+1))
	}
	if o.isStored[s] {
		l.addFault(askedStored, o, fmt.Sprint("call ", s+1))
	}
	id := fmt.Sprint("answer-", len(l.answers))
	l.answers[id] = &o.isStored[s]
	return id
}

// noteKill takes the text of the responses that the dead host has stored.
func (l *ledger) noteKill(responses string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupted += len(l.open)
	for _, id := range answerPattern.FindAllString(responses, -1) {
		*l.answers[id] = true
	}
}

func (l *ledger) noteLookup(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orders[name].isPlanUsed = true
}

func (l *ledger) notePayment(name, receipt string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.orders[name]
	o.isPlanUsed = true
	o.receipts = append(o.receipts, receipt)
	if len(o.receipts) > 1 {
		l.addFault(paidTwice, o, o.receipts)
	}
}

func (l *ledger) noteReply(reply abi.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.orders[reply.Conversation]
	o.replies[reply.MessageID] = reply.Content
	delete(l.open, o.name)
}

// noteDeadLetter returns the receipt of the order's payment, if that has arrived.
func (l *ledger) noteDeadLetter(name string, failure abi.Failure) (receipt string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.orders[name]
	if failure.Reason == inDoubt {
		l.wasPaid[failure.DeliveryID] = len(o.receipts) > 0
	} else {
		l.addFault(stopped, o, failure.Reason+": "+failure.Error)
		delete(l.open, name)
	}
	return strings.Join(o.receipts, " ")
}

// report makes the last checks, and prints the totals with an example of each kind of fault.
func (l *ledger) report(kills int) faults {
	l.mu.Lock()
	defer l.mu.Unlock()
	payments, arrived := 0, 0
	for _, o := range l.orders {
		payments += len(o.receipts)
		replies := slices.Collect(maps.Values(o.replies))
		if len(replies) != 1 || !slices.Contains(o.receipts, replies[0]) {
			l.addFault(wrongReply, o, fmt.Sprintf("paid %q, replied %q", o.receipts, replies))
		}
	}
	for _, wasPaid := range l.wasPaid {
		if wasPaid {
			arrived++
		}
	}
	fmt.Printf("%d kills, with %.1f conversations open at each. %d conversations made %d payments and %d model calls.\n",
		kills, float64(l.interrupted)/float64(kills), len(l.orders), payments, len(l.answers))
	fmt.Printf("%d payments were in doubt, of which %d had arrived.\n", len(l.wasPaid), arrived)
	for _, kind := range []string{paidTwice, askedAgain, askedStored, stopped, wrongReply} {
		fmt.Printf("%6d %s\n", len(l.faults[kind]), kind)
		for _, name := range slices.Sorted(maps.Keys(l.faults[kind]))[:min(3, len(l.faults[kind]))] {
			fmt.Printf("         such as %s, to %s\n", name, l.faults[kind][name])
		}
	}
	return l.faults
}
