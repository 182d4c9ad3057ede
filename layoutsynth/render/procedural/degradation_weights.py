"""How often each kind of document is seen through each degradation profile."""

from collections.abc import Mapping

from layoutsynth.render.degradation import DegradationProfile

type DegradationWeights = Mapping[DegradationProfile, float]

BORN_DIGITAL: DegradationWeights = {
    DegradationProfile.CLEAN: 82,
    DegradationProfile.OFFICE_SCAN: 10,
    DegradationProfile.FAX: 4,
    DegradationProfile.PHOTOGRAPH: 4,
}
OFFICE_PAPER: DegradationWeights = {
    DegradationProfile.CLEAN: 50,
    DegradationProfile.OFFICE_SCAN: 28,
    DegradationProfile.FAX: 11,
    DegradationProfile.PHOTOGRAPH: 11,
}
NEWSPRINT: DegradationWeights = {
    DegradationProfile.MICROFILM: 72,
    DegradationProfile.AGED_PAPER: 14,
    DegradationProfile.OFFICE_SCAN: 7,
    DegradationProfile.FAX: 7,
}
MODERN_BOOK: DegradationWeights = {
    DegradationProfile.CLEAN: 35,
    DegradationProfile.OFFICE_SCAN: 22,
    DegradationProfile.AGED_PAPER: 20,
    DegradationProfile.FAX: 16,
    DegradationProfile.PHOTOGRAPH: 7,
}
OLD_BOOK: DegradationWeights = {
    DegradationProfile.AGED_PAPER: 50,
    DegradationProfile.FAX: 35,
    DegradationProfile.MICROFILM: 8,
    DegradationProfile.OFFICE_SCAN: 7,
}
