"""Gives botocore's view of a Bedrock exchange that arrives as JSON on standard input.

Prints the Authorization header that it would have sent, and the events that it reads in the reply's frames.
"""

import base64
import json
import sys

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer

seen = json.load(sys.stdin)
covered = ("content-type", "x-amz-date", "x-amz-security-token")
headers = {name: value for name, value in seen["headers"].items() if name in covered}
request = AWSRequest("POST", seen["url"], headers, seen["body"].encode())
request.context["timestamp"] = headers["x-amz-date"]
signer = SigV4Auth(Credentials(*seen["credentials"]), "bedrock", seen["region"])
to_sign = signer.string_to_sign(request, signer.canonical_request(request))
signer._inject_signature_to_request(request, signer.signature(to_sign, request))

frames = EventStreamBuffer()
frames.add_data(base64.b64decode(seen["frames"]))
events = [[frame.headers[":event-type"], json.loads(frame.payload)] for frame in frames]
json.dump({"authorization": request.headers["Authorization"], "events": events}, sys.stdout)
