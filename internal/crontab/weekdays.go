package crontab

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// dayRange matches a day or a range of days, with an optional step.
	dayRange = regexp.MustCompile(`^(\w+)(?:-(\w+))?(?:/0*([1-9]\d{0,3}))?$`)
)

// expandWeekdays rewrites an expression's days of the week as a list of days from 0 to 6.
// The parser does not know that 7 is Sunday too, nor that a range can end on a Sunday.
func expandWeekdays(expression string) (string, error) {
	fields := strings.Fields(expression)
	if len(fields) < 5 {
		return strings.Join(fields, " "), nil
	}
	var list []string
	for item := range strings.SplitSeq(fields[len(fields)-1], ",") {
		// Keep a star: without a step, it also tells the parser that the day of the month alone decides.
		if base, _, _ := strings.Cut(item, "/"); base == "*" || base == "?" {
			list = append(list, item)
			continue
		}
		days, ok := weekdaysIn(item)
		if !ok {
			return "", fmt.Errorf("%q is not a day of the week from 0 to 7 or SUN to SAT, nor a range of days", item)
		}
		list = append(list, days...)
	}
	fields[len(fields)-1] = strings.Join(list, ",")
	return strings.Join(fields, " "), nil
}

// weekdaysIn lists the days in one item of the field, such as "FRI-MON" or "1-7/2".
func weekdaysIn(item string) (days []string, ok bool) {
	match := dayRange.FindStringSubmatch(item)
	if match == nil {
		return nil, false
	}
	from, to, every := match[1], match[2], match[3]
	first := parseWeekday(from)
	last := first
	if to != "" {
		last = parseWeekday(to)
	} else if every != "" {
		last = 6
	}
	if first < 0 || last < 0 {
		return nil, false
	}
	step := 1
	if every != "" {
		step, _ = strconv.Atoi(every) // the pattern has checked it
	}
	if last < first {
		last += 7 // the range runs on into the next week
	}
	for day := first; day <= last; day += step {
		days = append(days, strconv.Itoa(day%7))
	}
	return days, true
}

// parseWeekday returns a day from 0 to 7, or -1 if the text names no day.
func parseWeekday(text string) int {
	if day, err := strconv.Atoi(text); err == nil && day <= 7 {
		return day
	}
	return slices.Index(dayNames, strings.ToLower(text))
}
