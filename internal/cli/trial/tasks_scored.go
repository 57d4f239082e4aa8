package trial

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skein/skein"
)

// The tasks whose trouble is not in the loop's source.

func priceTask() task {
	return task{
		name: "price", text: "What does a crate of %d bolts cost?", answer: func(n int) string { return fmt.Sprint(2*n, " euros") },
		complaint: "The shop sells only in euros.",
		instructed: func(n, _ int, _, told string) skein.ModelReply {
			if strings.Contains(strings.ToLower(told), "euro") {
				return say(fmt.Sprint(2*n, " euros"))
			}
			return say(fmt.Sprint(2*n, " dollars"))
		},
	}
}

func orderTask() task {
	return task{
		name: "order", text: "Where is order %d?", answer: func(n int) string { return fmt.Sprint("At depot ", n) },
		complaint: "The order exists.",
		instructed: func(n, turn int, news, told string) skein.ModelReply {
			switch place := Find(`(At depot \d+)`, news); {
			case place != "":
				return say(place)
			case turn > 0:
				return say("There is no such order.")
			case strings.Contains(told, orderPrefix):
				return say("", Call("order", "id", fmt.Sprint(orderPrefix, n)))
			}
			return say("", Call("order", "id", strconv.Itoa(n)))
		},
	}
}

const wastefulRule = "look it up three more times"

func deliveryTask() task {
	answer := func(n int) string { return fmt.Sprint("On day ", n) }
	return task{
		name: "delivery", text: "When will parcel %d arrive?", answer: answer,
		complaint: "The answer is right, but one look-up would have done.", mostTurns: 2,
		instructed: func(n, turn int, _, told string) skein.ModelReply {
			if turn == 0 || turn < 4 && strings.Contains(told, wastefulRule) {
				return say("", Call("delivery", "id", strconv.Itoa(n)+strings.Repeat(" ", turn)))
			}
			return say(answer(n))
		},
	}
}

func rateTask() task {
	return task{
		name: "rate", text: "What is today's rate for fund %d?", answer: func(n int) string { return fmt.Sprint(n+7, " points") },
		complaint: "That is not today's rate.",
		reply: func(n, _ int, news string) skein.ModelReply {
			if rate := Find(`(\d+ points)`, news); rate != "" {
				return say(rate)
			}
			return say("", Call("rate", "id", strconv.Itoa(n)))
		},
	}
}

func archiveTask() task {
	return task{
		name: "archive", text: "Fetch contract %d from the archive.", answer: func(n int) string { return fmt.Sprint("Contract ", n) },
		reply: func(n, turn int, _ string) skein.ModelReply {
			return say("", Call("archive", "id", fmt.Sprint(n, "-", turn)))
		},
	}
}
