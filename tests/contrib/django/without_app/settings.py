import json
import os

DATABASES = {"default": json.loads(os.environ["LAB_DATABASE"])}
