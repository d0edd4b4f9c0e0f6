package protocol

import "testing"

func TestRequestsThatWaitAreBoundedForEachUser(t *testing.T) {
	var all questions
	for i := range maxQuestions + 1 {
		if opened := all.open("ana", 1); opened != (i < maxQuestions) {
			t.Errorf("question %d: opened = %v", i, opened)
		}
	}
	if !all.open("ben", maxBlockedBytes) || all.open("ben", 1) {
		t.Error("want ben to have his own room, up to the last byte")
	}
	all.close("ana", 1)
	all.close("ben", maxBlockedBytes)
	if len(all.byUser) != 1 || !all.open("ana", 1) || !all.open("ben", 1) {
		t.Error("an answer gave no room back")
	}
}
