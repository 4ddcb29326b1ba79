package main

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRateOfASystemThatAnswersInBursts(t *testing.T) {
	for _, c := range []struct {
		name  string
		every time.Duration // how often ten messages get through
		want  string
	}{
		{"several in the window", 100 * time.Millisecond, "100 <nil>"},
		{"the first after the window", 5 * time.Second, "2 <nil>"},
		{"stuck", time.Hour, "0 no message got through"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			rate, err := rateDuring(
				func() (int64, error) { return 10 * int64(time.Since(began)/c.every), nil },
				func() error { time.Sleep(time.Second); return nil })
			if got := fmt.Sprint(rate, " ", err); got != c.want {
				t.Errorf("%s: got %s, want %s", c.name, got, c.want)
			}
		})
	}
}

func TestFailureEndsTheWaitForAMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		broken := errors.New("broken")
		_, err := rateDuring(func() (int64, error) {
			if time.Since(began) < 2*time.Second {
				return 0, nil
			}
			return 0, broken
		}, func() error { return nil })
		if !errors.Is(err, broken) || time.Since(began) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}
