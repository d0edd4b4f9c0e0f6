package protocol

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuestionIsOneUsersForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all questions
		first, second := &question{}, &question{}
		all.open("ana", first, time.Minute)
		all.open("ana", second, time.Minute)
		if all.take("ben", first.token) != nil || all.take("ana", first.token) != first || all.take("ana", first.token) != nil {
			t.Error("want a question to be taken by its own user, once")
		}
		time.Sleep(2 * time.Minute)
		if all.take("ana", second.token) != nil {
			t.Error("an expired question was taken")
		}
	})
}

func TestOnlyQuestionsThatHoldNoRequestMakeRoom(t *testing.T) {
	var all questions
	abandoned := &question{}
	all.open("ana", abandoned, time.Hour)
	for i := range maxQuestions + 1 {
		if opened := all.open("ana", &question{blocking: true}, time.Hour); opened != (i < maxQuestions) {
			t.Errorf("question %d: opened = %v", i, opened)
		}
	}
	if all.take("ana", abandoned.token) != nil || all.open("ben", &question{blocking: true, size: maxBlockedBytes + 1}, time.Hour) {
		t.Error("a bound does not hold")
	}
}
