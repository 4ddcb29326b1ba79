package modes

import (
	"reflect"
	"slices"
)

// messageHandler says how a mode handles one type of message. Neither function changes anything if it refuses.
type messageHandler struct {
	checkSender senderCheck
	apply       func(*Parameters, Message) error
	// payloadType lists the payload's fields. It is nil if the payload may have any fields.
	payloadType reflect.Type
}

// senderCheck returns a refusal if a message's sender may not send that message.
type senderCheck func(*Parameters, Message) error

// handle returns a handler that decodes the payload as a P, checks it against P's tags and calls apply.
// Any participant may send the message, unless sentBy says otherwise.
func handle[P any](apply func(*Parameters, Message, *P) error) messageHandler {
	return messageHandler{
		checkSender: onlyParticipants,
		payloadType: reflect.TypeFor[P](),
		apply: func(params *Parameters, m Message) error {
			var payload P
			if err := m.Payload.decode(&payload); err != nil {
				return err
			}
			return apply(params, m, &payload)
		},
	}
}

// informational returns a handler for a message that changes no state. The payload may have more fields than P has.
func informational[P any]() messageHandler {
	return messageHandler{
		checkSender: onlyParticipantsOrInitiator,
		apply:       func(_ *Parameters, m Message) error { return m.Payload.decode(new(P)) },
	}
}

// sentBy returns a copy of the handler that checks the sender in another way.
func (h messageHandler) sentBy(check senderCheck) messageHandler {
	h.checkSender = check
	return h
}

func onlyParticipants(params *Parameters, m Message) error {
	if !slices.Contains(params.Participants, m.Sender) {
		return forbidden("%q is not a participant", m.Sender)
	}
	return nil
}

func onlyInitiator(params *Parameters, m Message) error {
	if m.Sender != params.Initiator {
		return forbidden("only the initiator, %q, may send a %s", params.Initiator, m.Type)
	}
	return nil
}

func onlyParticipantsOrInitiator(params *Parameters, m Message) error {
	if m.Sender == params.Initiator {
		return nil
	}
	return onlyParticipants(params, m)
}

// checkNamesSender requires a field such as assignee to be empty or to name the sender.
func checkNamesSender(field, value string, m Message) error {
	if value != "" && value != m.Sender {
		return invalid("%s must be empty or the sender, %q", field, m.Sender)
	}
	return nil
}
