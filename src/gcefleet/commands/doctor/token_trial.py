"""A program that loads the credentials, or gets a token as the provider would. It prints only what went wrong."""

import asyncio
import sys

from gcefleet.client import credentials, urls
from gcefleet.client.authorizer import Authorizer
from gcefleet.client.errors import ClientError
from gcefleet.commands.doctor.credentials import settings_from_environment


def main(step: str) -> int:
    settings = settings_from_environment()
    try:
        if step == "load":
            credentials.load(settings)
        else:
            asyncio.run(Authorizer(settings).token(urls.endpoint(settings, "v1")))
    except ClientError as failure:
        print(failure)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
