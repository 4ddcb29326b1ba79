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
	// dayRange matches a day or a range of days, with any step.
	dayRange = regexp.MustCompile(`^(\w+)(?:-(\w+))?(?:/0*([1-9]\d{0,3}))?$`)
)

// listWeekdays rewrites an expression's days of the week as a list of days from 0 to 6.
// The parser does not know that 7 is Sunday too, nor that a range can end on a Sunday.
func listWeekdays(expression string) (string, error) {
	fields := strings.Fields(expression)
	if len(fields) < 5 {
		return strings.Join(fields, " "), nil
	}
	var list []string
	for item := range strings.SplitSeq(fields[len(fields)-1], ",") {
		// A star stays, since with no step it also says that the day of the month decides alone.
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

func weekdaysIn(item string) (days []string, ok bool) {
	match := dayRange.FindStringSubmatch(item)
	if match == nil {
		return nil, false
	}
	from, to, every := match[1], match[2], match[3]
	first, last, step := weekday(from), weekday(from), 1
	if to != "" {
		last = weekday(to)
	} else if every != "" {
		last = 6
	}
	if first < 0 || last < 0 {
		return nil, false
	}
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

// weekday is from 0 to 7, or else -1.
func weekday(text string) int {
	if day, err := strconv.Atoi(text); err == nil && day <= 7 {
		return day
	}
	return slices.Index(dayNames, strings.ToLower(text))
}
