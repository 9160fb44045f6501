"""What a column's name says about its values, in English and in Vietnamese with or without diacritics.

The patterns match the output of `normalize_to_ascii_words`.
"""

import re
import unicodedata
from functools import lru_cache

# not translated: every literal in this module is a pattern


def _compile_words(words: str) -> re.Pattern[str]:
    """Return a pattern for any of the comma-separated `words`, as whole words in which a space is optional."""
    return re.compile(r"\b(?:" + "|".join(word.strip().replace(" ", " ?") for word in words.split(",")) + r")\b")


_ENTITY = (
    "(?:customer|cust|client|user|member|account|acct|order|invoice|transaction|employee|student|patient|"
    "person|card|phone|serial|row|record|case|instance|ticket|policy|contract|product|item)"
)
_VIETNAMESE_ENTITY = "(?:kh|khach ?hang|khach|sv|sinh ?vien|nv|nhan ?vien|hd|hoa ?don|don ?hang|gd|tk|tai ?khoan)"
# "no" and "number" must follow an entity, because "children_no" and "number_of_cars" are counts.
_ID = re.compile(
    rf"(?:.* )?(?:id|uuid|guid)(?: no| number)?|id .*|{_ENTITY} ?(?:id|no|nr|num|number|code|key)"
    rf"|no|stt|so thu tu|sdt|so dien thoai|mssv|ma|ma so(?: .*)?|ma ?{_VIETNAMESE_ENTITY}"
)
_AMBIGUOUS_ID = re.compile(rf"no|ma|id (?!(?:{_ENTITY}|{_VIETNAMESE_ENTITY}|no|number|code)$).*")

QUANTITY = _compile_words(
    r"^[a-z](?: \d+)?$, ^(?:no|nr|num|number) of, ^(?:n|nb|num), per, by, count, total, sum, avg, average, mean, min,"
    "max, amount, amt, values?, balance, income, salary, revenue, sales, profit, prices?, costs?, fees?, charges?,"
    "bill, spend, spent, spending, payments?, limit, debt, loan, assets?, deposits?, budget, cap, gdp, population,"
    "quantity, qty, volume, size, bytes, weight, height, length, width, depth, distance, area, scores?, points?, rank,"
    "ranking, rating, rate, level, percent, percentile, frequency, recency, tenure, usage, calls, visits, orders,"
    "purchases, age, years?, quarter, months?, weeks?, days?, hours?, minutes?, seconds?, time, timestamp, date,"
    "period, duration, step, iteration, epoch, experience, temperature, usd, eur, vnd,"
    "so luong, so lan, so luot, sl, tong, trung binh, tien, so du, du no, thu nhap, luong, doanh thu, doanh so, gia,"
    "loi nhuan, phi, cuoc, chi tieu, tai san, han muc, dan so, dien tich, diem, xep hang, tuoi, nam, thang, tuan,"
    "ngay, gio, phut, thoi gian"
)
"""A measurement, a count or a variable such as `x1`. Its numbers are never a code, whatever they look like."""

UNNAMED_INDEX = re.compile(r"unnamed 0(?: \d+)?|index level \d+|level 0")
"""The names that pandas gives an index without a name."""
R_INDEX = re.compile(r"X(?:\.\d)?")
"""The names that R gives it. This pattern matches the name as it is written."""
BARE_COUNTER = re.compile(r"index|idx|row(?: ?names?| no| number| id)?|line|obs|seq|s n|sn|no|s?tt|so thu tu")
_ROW_COUNTER = re.compile(rf"{BARE_COUNTER.pattern}|.* (?:no|nr|num|number)")
BARE_ID = re.compile(r"id|ma|ma so")
"""An id that does not say what it identifies."""
ID_WORD = re.compile(r"^(?:id|ma(?: so)?) ?| ?(?:id|no|nr|num|number|code|key)$")
CUSTOMER = _compile_words("customer, cust, client, user, member, kh, khach, khach hang")

_PERSON = (
    "customer, cust, client, user, member, buyer, seller, employee, staff, student, patient, person, contact, owner,"
    "holder, card holder, recipient, sender, passenger, guest, applicant, respondent, author, manager, agent, rep,"
    "sales person, teacher, doctor, driver, spouse, father, mother, created by,"
    r"kh, khach, khach hang, nv, nhan vien, sv, sinh vien, hoc sinh, hoc vien, benh nhan, nguoi \w+, "
    "chu (?:tai khoan|the|ho|so huu), (?:bill|ship|sold) to(?: party)?, membership"
)
PERSON = _compile_words(_PERSON)
ACCOUNT = _compile_words(
    f"{_PERSON}, account, acct, acc, a c, card, invoice, order, policy, contract, ref, reference, iban, ssn, passport,"
    "licen[sc]e, cif, sku, barcode, ean, isbn, imei, tai khoan, tk, stk, so the, hoa don, hop dong, cmnd, cmt, cccd,"
    "can cuoc, ho chieu, mst, bhxh, bhyt, document, voucher, receipt, tracking, chung tu, phieu, van don"
)
"""Something that has a number."""
NUMBER_WORD = re.compile(r"^(?:so|ma|bank|credit|loyalty) | (?:no|nr|num|number|code|ref|ngan hang)$")
"""The words beside an `ACCOUNT` that leave its meaning unchanged."""
NUMBER_HEAD = re.compile(
    r"^(?:ma|sdt|stk|so (?:dien thoai|tai khoan|tk)) \w| (?:no|nr|number|code|account|acct|ref)$"
    r"|\bday (?:phone|tel)|(?:phone|tel) day$"
)
"""A name such as "Loan Number" or "SĐT nhận tiền", in which another word does not make a quantity."""
POSTCODE = _compile_words("zip(?: code)?, post(?:al)? code, postal, pin code, plz, buu chinh, ma buu dien")
TELEPHONE = _compile_words(
    "(?:tele|cell|mobile)? phone, tel, mobile, mob, cell, fax, contact, msisdn, hotline, whats app, zalo,"
    "dien thoai, di dong, so dt, so may, sdt, dtdd, lien he"
)
CODE = re.compile("|".join(pattern.pattern for pattern in (UNNAMED_INDEX, NUMBER_HEAD, ACCOUNT, POSTCODE, TELEPHONE)))
"""Any name under which numbers that repeat may be codes."""
EMAIL = _compile_words("e mail, mail, thu dien tu")
ADDRESS = _compile_words("address, addr, street, dia chi, so nha, noi o, thuong tru")
NAME = re.compile(r"\bname(?: \d)?$|^name of\b|^ten\b")
PERSON_NAME = _compile_words(
    "(?:first|last|middle|full|given|family|maiden|nick|sur|fore|user|f|l|billing|shipping|display|account) name,"
    "your name, ho (?:va )?ten, ho dem, ho lot, ten dem, ^ten$, ten (?:cua )?(?:ban|anh chi|em)(?= la gi|$)"
)

_CATEGORY = (
    "region, zone, territory, district, province, state, county, country, city, ward, branch, store, channel,"
    "department, dept, category, segment, group, type, status, gender, sex, occupation, brand, code"
)
_VIETNAMESE_CATEGORY = (
    "khu vuc, vung, mien, tinh, thanh pho, quan huyen, quoc gia, chi nhanh, cua hang, kenh, phong ban, danh muc,"
    "phan khuc, nhom, loai, trang thai, gioi tinh, nghe nghiep, ma"
)
CATEGORY = re.compile(f"{_compile_words(_CATEGORY).pattern}(?: cd)?$|^{_compile_words(_VIETNAMESE_CATEGORY).pattern}")
"""The head noun is a kind of category. It is the last word in English, and the first in Vietnamese."""
COUNT_BY_CATEGORY = _compile_words(
    "per, by, in, of, num, no, count, total, avg, purchases, orders, visits, spend, age, income, tuoi, thu nhap"
)
"""A word that makes a `CATEGORY` a quantity or a rank, as in "sales by region" and "age group"."""
COUNTABLE_CATEGORY = _compile_words("branch, store, channel, group, brand, city, chi nhanh, cua hang")
"""A `CATEGORY` that also heads counts, such as the purchases in a store."""


@lru_cache(maxsize=4096)
def normalize_to_ascii_words(name: str) -> str:
    """Convert `name` to lower-case, space-separated words without accents."""
    ascii_name = unicodedata.normalize("NFD", name.replace("đ", "d").replace("Đ", "D")).encode("ascii", "ignore")
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", ascii_name.decode())).lower()


def is_counter_name(name: str) -> bool:
    """Whether `name` is like "index" or "Loan #". Counts and measurements have such names too."""
    return name.endswith(("#", "№")) or _ROW_COUNTER.fullmatch(normalize_to_ascii_words(name)) is not None


def is_personal_name(name: str) -> bool:
    """Whether `name` suggests an id, a name or a contact column, for when the values cannot be examined."""
    words = normalize_to_ascii_words(name)
    patterns = PERSON_NAME, NAME, EMAIL, TELEPHONE, ADDRESS, POSTCODE
    return is_id_name(name) or bool(ACCOUNT.fullmatch(words)) or any(pattern.search(words) for pattern in patterns)


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(normalize_to_ascii_words(name)) is not None


def is_unambiguous_id_name(name: str) -> bool:
    """Whether `name` denotes an id even if the values have decimals. "NO", "MA" and "ID (mm)" may be measurements."""
    return is_id_name(name) and not _AMBIGUOUS_ID.fullmatch(normalize_to_ascii_words(name))
