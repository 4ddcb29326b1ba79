// The puppet does as package script says. It uses no SDK, so it can break the
// ABI's rules, and shows that the ABI alone is enough.
package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/plugin/testguest/script"
)

type object = map[string]any

var (
	instance = rand.Uint64()
	hoard    [][]byte
)

func report(r script.Report) {
	r.Instance = instance
	r.UnixMs = time.Now().UnixMilli()
	content, _ := json.Marshal(r)
	call("send_direct", object{"destinationAgentId": script.Witness, "type": "report", "content": string(content)})
}

func parse(text string) (s script.Script) {
	if json.Unmarshal([]byte(text), &s) != nil {
		s.Name = fmt.Sprintf("%.20s", text)
	}
	return s
}

// act runs a script. It returns false if the call is to end at once, with that code.
func act(s *script.Script) (code int32, carryOn bool) {
	skipSeen(s)
	if s.Gate {
		awaitInterrupt()
	}
	if s.Calls != nil {
		r := script.Report{Call: "replies"}
		for _, c := range s.Calls {
			r.Replies = append(r.Replies, callRepeatedly(c))
		}
		report(r)
	}
	if s.Needs != "" && !isUp(s.Needs) {
		s.Outcome = script.Outcome{Error: s.Needs + " is down"}
	}
	return misbehave(s.Do)
}

// skipSeen follows Then to the first step that the puppet has not seen, and marks that step as seen.
func skipSeen(s *script.Script) {
	for depth := 0; s.Then != nil; depth++ {
		mark := object{"key": fmt.Sprint("seen/", s.Name, "/", depth)}
		if !strings.Contains(string(call("state_get", mark)), "true") {
			mark["value"] = true
			call("state_set", mark)
			return
		}
		s.Then.Name = s.Name
		*s = *s.Then
	}
}

func awaitInterrupt() {
	var reply struct {
		OK struct{ Deliveries []struct{ DeliveryID string } }
	}
	for len(reply.OK.Deliveries) == 0 {
		_ = json.Unmarshal(call("poll", object{"minPriority": 3, "maxMessages": 1, "waitMs": 60000}), &reply)
	}
	call("ack", object{"deliveryId": reply.OK.Deliveries[0].DeliveryID})
}

// callRepeatedly makes a call as many times as it asks for, and returns the last reply.
func callRepeatedly(c script.Op) (reply []byte) {
	if c.Times <= 0 {
		return call(c.Op, c.Input)
	}
	input, _ := json.Marshal(c.Input)
	for n := range c.Times {
		reply = call(c.Op, strings.ReplaceAll(string(input), "$n", strconv.Itoa(n)))
	}
	return reply
}

func isUp(agent string) bool {
	reply := call("send_direct", object{"destinationAgentId": agent, "content": "up?"})
	return !strings.HasPrefix(string(reply), `{"error"`)
}

// misbehave does what a script's Do names. Its results are those of act.
func misbehave(how string) (code int32, carryOn bool) {
	switch how {
	case "trap":
		panic("told to")
	case "exit":
		os.Exit(0)
	case "fail":
		return 7, false
	case "garbage":
		output([]byte(`{"outcomes":[`))
		return 0, false
	case "spin":
		for { //nolint:revive,staticcheck // spinning is the point
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "hog":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "shout":
		fmt.Println("to stdout \x1b[2J" + strings.Repeat("x", 5000))
		logWarn(put([]byte("through Extism")))
		for range 2000 {
			fmt.Fprintln(os.Stderr, "again")
		}
	}
	return 0, true
}

//go:wasmexport on_start
func onStart() int32 {
	in := input()
	report(script.Report{Call: "on_start", Input: in})
	var start struct{ Config script.Script }
	_ = json.Unmarshal(in, &start)
	code, _ := act(&start.Config)
	return code
}

//go:wasmexport on_messages
func onMessages() int32 {
	var in struct {
		Deliveries []struct {
			DeliveryID, MessageID, Content string
			Attempt                        int
		}
	}
	_ = json.Unmarshal(input(), &in)
	name := "on_messages"
	var scripts []script.Script
	for _, d := range in.Deliveries {
		s := parse(strings.NewReplacer("$delivery", d.DeliveryID, "$message", d.MessageID).Replace(d.Content))
		name = fmt.Sprintf("%s %s#%d", name, s.Name, d.Attempt)
		scripts = append(scripts, s)
	}
	report(script.Report{Call: name})
	var outcomes []script.Outcome
	for i, s := range scripts {
		if code, carryOn := act(&s); !carryOn {
			return code
		}
		s.DeliveryID = in.Deliveries[i].DeliveryID
		outcomes = append(outcomes, s.Before...)
		if s.Do != "omit" {
			outcomes = append(outcomes, s.Outcome)
		}
	}
	data, _ := json.Marshal(object{"outcomes": outcomes, "unknownToTheHost": true})
	output(data)
	return 0
}

//go:wasmexport on_timer
func onTimer() int32 {
	var in struct {
		Name string
		Data script.Script
	}
	_ = json.Unmarshal(input(), &in)
	report(script.Report{Call: "on_timer " + in.Name})
	if code, carryOn := act(&in.Data); !carryOn || in.Data.Effects == nil {
		return code // with no output, which means {}
	}
	data, _ := json.Marshal(object{"effects": in.Data.Effects})
	output(data)
	return 0
}

//go:wasmexport on_run_events
func onRunEvents() int32 {
	var in struct {
		Bootstrap json.RawMessage
		Status    string
		Events    []struct {
			RunID string
			Data  struct{ DecodedPayload struct{ Script string } }
		}
	}
	_ = json.Unmarshal(input(), &in)
	var s script.Script
	for _, e := range in.Events {
		if text := e.Data.DecodedPayload.Script; text != "" {
			s = parse(strings.ReplaceAll(text, "$run", e.RunID))
		}
	}
	report(script.Report{Call: "on_run_events " + s.Name + " " + in.Status, Input: in.Bootstrap})
	if code, carryOn := act(&s); !carryOn {
		return code
	}
	data, _ := json.Marshal(s.Outcome)
	output(data)
	return 0
}

func main() {}
