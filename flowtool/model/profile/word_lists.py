"""English and Vietnamese column names and labels for which an idiomatic phrase is known to be correct."""

# not translated

import re


def _parse_word_list(text: str) -> frozenset[str]:
    return frozenset(text.split(", "))


YES_LABELS = _parse_word_list("yes, y, true, t, 1, có, co, rồi")
NO_LABELS = _parse_word_list("no, n, false, f, 0, none, không, khong, chưa")
AGE_COLUMN_NAMES = _parse_word_list("age, age years, age in years, customer age, tuổi, tuoi, độ tuổi, do tuoi")
BIRTH_COLUMN_NAMES = _parse_word_list(
    "year birth, birth year, year of birth, birth date, birthdate, date of birth, dob, born, năm sinh, nam sinh, "
    "ngày sinh, ngay sinh"
)
GENERIC_LABELS = _parse_word_list(
    "low, medium, high, small, large, short, long, good, bad, average, normal, other, others, unknown, all, basic, "
    "standard, new, old, thấp, trung bình, cao, nhỏ, vừa, lớn, tốt, xấu, khác, mới, cũ"
)
SEX_COLUMN_NAMES = _parse_word_list("sex, gender, genre, giới tính, gioi tinh")
FEMALE_LABELS = _parse_word_list("female, f, woman, women, nữ, nu")
MALE_LABELS = _parse_word_list("male, m, man, men, nam")
STATE_ADJECTIVES = _parse_word_list(
    "married, divorced, widowed, single, retired, employed, unemployed, self employed, insured, subscribed, "
    "verified, registered, active, inactive, urban, rural, online, loyal, churned"
)
SINGULAR_NOUNS = _parse_word_list(
    "mortgage, car, loan, card, account, phone, telephone, house, home, pension, job, partner, contract, "
    "subscription, deposit, degree, pet, plan, membership, vehicle"
)
PLURAL_NOUNS = _parse_word_list(
    "children, kids, people, dependents, dependants, orders, visits, purchases, transactions, products, items, "
    "credits, loans, cards, accounts, cars, calls, claims, complaints, returns, sessions, clicks, rooms, employees"
)
COUNT_NAME_PATTERN = re.compile(
    r"(?:number of|num of|no of|num|n|số) (.+s|con|đơn hàng|giao dịch|sản phẩm|người .+|l(?:ần|ượt) .+)", re.IGNORECASE
)
HAS_PREFIX_PATTERN = re.compile(r"(?:has|have|owns?|có) (.+)", re.IGNORECASE)
IS_PREFIX_PATTERN = re.compile(r"is (.+)", re.IGNORECASE)
PAST_TENSE_PATTERN = re.compile(r"đã (.+)", re.IGNORECASE)
