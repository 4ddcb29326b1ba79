package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// jetStream is an embedded server, reached in-process with no TCP. Each
// receiver is a durable consumer that pulls ahead, and acks are confirmed.
type jetStream struct {
	syncAlways bool
	// logPerPair gives each pair a stream that keeps its messages, in place of
	// one work queue for all. An ack then leaves the stream's file alone, and
	// the streams sync side by side.
	logPerPair bool
}

func (j jetStream) run(ctx context.Context, dir string, w workload) (rate float64, err error) {
	err = j.withServer(dir, func(js jetstream.JetStream) (err error) {
		rate, err = drive(ctx, w, func(i int) (pair, error) { return j.newPair(ctx, js, i, w.window, func() {}) }, measure)
		return err
	})
	return rate, err
}

// latency records the time from the start of a publish to the consumer's handler.
func (j jetStream) latency(ctx context.Context, dir string, record recorder) error {
	return j.withServer(dir, func(js jetstream.JetStream) error {
		handled := make(chan time.Time, 1)
		p, err := j.newPair(ctx, js, 0, 1, func() { handled <- time.Now() })
		if err != nil {
			return err
		}
		return recordLatency(record, func() (time.Duration, error) {
			began := time.Now()
			if err := p.send(ctx); err != nil {
				return 0, err
			}
			acks, _ := p.receive(ctx, 1)
			took := (<-handled).Sub(began)
			return took, acks[0](ctx)
		})
	})
}

// withServer starts a server in dir, and stops it when use returns.
func (j jetStream) withServer(dir string, use func(jetstream.JetStream) error) error {
	broker, err := server.NewServer(&server.Options{
		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: j.syncAlways,
		DontListen: true,
		NoSigs:     true,
	})
	if err != nil {
		return err
	}
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	if !broker.ReadyForConnections(harness.StallTimeout) {
		return errors.New("the server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(broker), nats.Timeout(harness.StallTimeout))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(harness.StallTimeout))
	if err != nil {
		return err
	}
	return use(js)
}

func (j jetStream) newPair(ctx context.Context, js jetstream.JetStream, i, window int, onMessage func()) (pair, error) {
	subject := fmt.Sprint("mail.", i)
	config := jetstream.StreamConfig{Name: "bus", Subjects: []string{"mail.*"}, Retention: jetstream.WorkQueuePolicy}
	if j.logPerPair {
		config = jetstream.StreamConfig{Name: fmt.Sprint("bus-", i), Subjects: []string{subject}}
	}
	stream, err := js.CreateOrUpdateStream(ctx, config)
	if err != nil {
		return pair{}, err
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       fmt.Sprint("receiver-", i),
		FilterSubject: subject,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       2 * harness.StallTimeout, // a message that came again would count twice
	})
	if err != nil {
		return pair{}, err
	}
	inbox := make(chan jetstream.Msg, window)
	_, err = consumer.Consume(func(m jetstream.Msg) {
		onMessage()
		inbox <- m
	})
	if err != nil {
		return pair{}, err
	}
	payload := []byte(content)
	return pair{
		send: func(ctx context.Context) error {
			_, err := js.Publish(ctx, subject, payload)
			return err
		},
		receive: func(ctx context.Context, _ int) (acks []ackFunc, _ error) {
			for len(acks) == 0 || len(inbox) > 0 {
				select {
				case m := <-inbox:
					acks = append(acks, m.DoubleAck)
				case <-ctx.Done():
					return nil, nil
				}
			}
			return acks, nil
		},
	}, nil
}
