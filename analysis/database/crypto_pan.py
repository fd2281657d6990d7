"""Keyed pseudonyms for IP addresses that keep prefixes: two addresses that share their first k
bits get pseudonyms that share exactly as many.

Xu, Fan, Ammar and Moon, "Prefix-Preserving IP Address Anonymization" (Crypto-PAn), with the same
construction for the 128 bits of IPv6. All addresses go through AES together, one bit at a time.
"""

from collections.abc import Sequence
from ipaddress import ip_address

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def pseudonyms(addresses: Sequence[str], key: bytes) -> dict[str, str]:
    """`key` is AES's key and then the seed of the padding, 16 bytes each."""
    # Each block is one call of a pseudo-random function, which is what ECB gives.
    encrypt = Cipher(algorithms.AES(key[:16]), modes.ECB()).encryptor().update
    padding = np.frombuffer(encrypt(key[16:]), np.uint8)
    packed = {address: ip_address(address).packed for address in addresses}
    found: dict[str, str] = {}
    for size in (4, 16):
        family = [address for address, octets in packed.items() if len(octets) == size]
        rows = np.frombuffer(b"".join(map(packed.__getitem__, family)), np.uint8).reshape(-1, size)
        blocks, hidden = np.tile(padding, (len(rows), 1)), rows.copy()
        for position in range(8 * size):
            octet, shift = divmod(position, 8)
            first_octets = np.frombuffer(encrypt(blocks.tobytes()), np.uint8)[::16]
            hidden[:, octet] ^= (first_octets & 0x80) >> shift
            blocks[:, octet] ^= (blocks[:, octet] ^ rows[:, octet]) & (0x80 >> shift)
        found |= zip(family, (str(ip_address(row.tobytes())) for row in hidden), strict=True)
    return found
