"""The service's models and its job. The worker imports this, and needs no FastAPI."""

from decimal import Decimal

from pydantic import BaseModel, Field

from postbox import Context, Job

PRICE_PER_KILOGRAM = Decimal("4.50")


class Parcel(BaseModel):
    city: str
    kilograms: int = Field(gt=0)


class Quote(BaseModel):
    city: str
    price: Decimal


class PriceParcel(Job):
    parcel: Parcel

    async def handle(self, ctx: Context) -> Quote:
        return Quote(city=self.parcel.city, price=self.parcel.kilograms * PRICE_PER_KILOGRAM)
