"""Prints the order that Postern made, found by values that the database must compare."""

import datetime
import json

from django.utils import timezone

from shop.models import Customer

now, slack = timezone.now(), datetime.timedelta(minutes=10)
recent = (now - slack, now + slack)
customer = Customer.objects.get(pk=Customer.objects.get(name="Ana", created__range=recent, modified__range=recent).pk)
due = datetime.datetime(2031, 2, 3, 4, 5, 6, tzinfo=datetime.timezone.utc)
order = customer.order_set.get(paid=True, due=due, created_at__range=recent, updated_at__range=recent)
print(json.dumps({"customer": str(customer.pk), "total": str(order.total), "extras": order.extras}))
